//! Across calls: from a result to its `return` or `yield`, and from a parameter to its argument.

use std::rc::Rc;

use ttd_format::object::Kind;

use super::moment::{Moment, is_direct, short_name};
use super::sought::{Accessor, Sought, kind};
use super::{Chain, How};
use crate::error::Result;
use crate::search::Direction::Backward;
use crate::state::{Frame, State};
use crate::store::{Event, Value};
use crate::syntax::statements::{Form, Function, Node, Passing, StoreKind, Tree, only};

impl<'a> Chain<'a> {
    /// What the running frame returns or yields at `exit`.
    pub(super) fn result(&mut self, exit: Rc<State>, label: &str, sought: &Sought) -> Result<()> {
        let frame = exit.top()?;
        let mut moment = self.moment(frame.id, Rc::clone(&exit))?;
        let (source, line) = (Rc::clone(&moment.source), frame.line().unwrap_or(0));
        let name = &frame.code.qualname;
        if exit.event() == Event::Yield {
            self.link((&moment, &exit), label, sought, How::Yielded, format!("yielded by {name}"))?;
            let span = source.span(frame.position());
            let node = source.nodes_on(line).into_iter().find(|it| Some(&it.span) == span.as_ref());
            return match node.map(|node| (node, &node.form, node.children.first())) {
                Some((_, Form::Yield, Some(value))) => self.expression(&moment, value, sought),
                Some((_, Form::Await, Some(items))) => self.item(&moment, items, None, sought),
                None | Some((_, Form::Yield | Form::Scope(_), _)) => Ok(()),
                Some((element, ..)) => self.expression(&moment, element, sought),
            };
        }
        let mut returned = source.function(frame.code).and_then(|it| it.lambda_body.as_ref());
        if returned.is_none() && !short_name(&frame).starts_with('<') {
            let returning = |line| only(source.statements_on(line).filter(|it| it.is_return));
            let mut statement = returning(line);
            if statement.is_none() && exit.operand()? != Some(Value::None) {
                // A `with` or a `finally` ran after the `return`.
                let returns = source.statements.iter().filter(|it| it.is_return);
                let lines = Vec::from_iter(returns.map(|it| it.lines.clone()));
                let is_returning = |_: &State, frame: &Frame<'_>| {
                    lines.iter().any(|it| it.contains(&frame.line().unwrap_or(0)))
                };
                if let Some(end) = moment.steps.nearest(&exit, Backward, is_returning)? {
                    statement = moment.steps.frame_in(&end)?.line().and_then(returning);
                    moment = self.moment(frame.id, end)?;
                }
            }
            returned = statement.and_then(|it| it.roots.first());
        }
        let is_bare = returned.is_none() && exit.operand()? == Some(Value::None);
        let remark = if is_bare { ", which ends without a value" } else { "" };
        self.link(
            (&moment, &exit),
            label,
            sought,
            How::Returned,
            format!("returned by {name}{remark}"),
        )?;
        returned.map_or(Ok(()), |node| self.expression(&moment, node, sought))
    }

    /// A variable that has had its value since the running frame's call, at `entry`.
    pub(super) fn parameter(
        &mut self,
        entry: Rc<State>,
        name: &str,
        sought: &Sought,
    ) -> Result<()> {
        let (callee, caller) = (entry.top()?, entry.frame(1)?);
        let inside = self.moment(callee.id, Rc::clone(&entry))?;
        let stop = |chain: &mut Self, how, why: String| {
            chain.link((&inside, &entry), name, sought, how, why)
        };
        if let Some(outer) = callee.unrecorded_callers()?.pop()
            && !callee.is_resumable()
        {
            return stop(
                self,
                How::Unrecorded,
                format!("passed by {}, which is not recorded", outer.function),
            );
        }
        let mut site = None;
        if caller.id != callee.id && is_direct(&callee, &caller)? {
            let moment = self.moment(caller.id, Rc::clone(&entry))?;
            site = call_site(&moment, &caller, &callee)?.map(|call| (moment, call));
        }
        let (Some((moment, call)), Some(function)) = (site, inside.source.function(callee.code))
        else {
            let why = if callee.is_resumable() {
                "passed when this generator or coroutine was made, which is not a step"
            } else {
                "passed by Python or by C code"
            };
            return stop(self, How::Argument, why.into());
        };
        let passed = |chain: &mut Self| {
            let explanation = format!("passed to {}", callee.code.qualname);
            chain.link((&moment, &entry), name, sought, How::Argument, explanation)
        };
        match argument(&moment, &call, function, name, sought)? {
            Passed::As(node, sought) => {
                passed(self)?;
                self.expression(&moment, &node, &sought)
            }
            Passed::Default(node) => {
                let text = inside.label(&node);
                let why =
                    format!("the default, {text}, which is made once and shared by all calls");
                stop(
                    self,
                    How::Default,
                    if matches!(sought.value, Some(Value::Object(_))) {
                        why
                    } else {
                        format!("the default, {text}")
                    },
                )
            }
            Passed::Somehow => passed(self),
        }
    }
}

enum Passed {
    As(Tree, Sought),
    Default(Tree),
    Somehow,
}

/// The call expression, or the attribute of a property, that started the callee.
fn call_site(moment: &Moment<'_>, caller: &Frame<'_>, callee: &Frame<'_>) -> Result<Option<Tree>> {
    let Some(span) = moment.source.span(caller.position()) else { return Ok(None) };
    let nodes = moment.source.nodes_on(caller.line().unwrap_or(0));
    let fits = |node: &&Tree| node.span.end == span.end && node.span.start <= span.start;
    // In 3.11, the instruction that takes a loop's next item stands for the whole statement.
    let stores = moment.source.statements_on(caller.line().unwrap_or(0)).flat_map(|it| &it.stores);
    let looped = only(stores.filter(|it| it.kind == StoreKind::Loop)).map(|it| &it.value);
    let looped = looped.filter(|it| span.start < it.span.start && it.span.end < span.end);
    let Some(mut node) = nodes.into_iter().rfind(fits).or(looped) else { return Ok(None) };
    if node.form == Form::Await {
        node = &node.children[0];
    }
    let is_site = match &node.form {
        // Any call may resume a generator, so only its name will do.
        Form::Call(_) if callee.is_resumable() => {
            moment.source.text(&node.children[0]).rsplit('.').next() == Some(short_name(callee))
        }
        Form::Call(_) => moment.calls(&node.children[0], callee)?,
        Form::Attribute(name) => name == short_name(callee),
        _ => false,
    };
    Ok(is_site.then(|| Rc::clone(node)))
}

fn argument(
    moment: &Moment<'_>,
    call: &Node,
    function: &Function,
    name: &str,
    sought: &Sought,
) -> Result<Passed> {
    let index = function.parameters.iter().position(|it| it.0 == name);
    let callable = &call.children[0];
    let Form::Call(passing) = &call.form else {
        return Ok(if index == Some(0) {
            Passed::As(Rc::clone(callable), sought.clone())
        } else {
            Passed::Somehow
        });
    };
    let state = &moment.end;
    let is_named = moment.source.text(callable).rsplit('.').next() == Some(&function.name);
    let owner = callable.children.first().filter(|_| is_named);
    let is_bound = match owner {
        _ if function.is_class_method => true,
        Some(owner) if function.is_method => {
            moment.value(owner)?.map(|it| kind(&it, state)).transpose()? != Some(Some(Kind::Class))
        }
        _ => match moment.value(callable)? {
            Some(value) => state.view(&value)?.type_name() != "function",
            None => function.is_method,
        },
    };
    let arguments = || passing.iter().zip(&call.children[1..]);
    let by_keyword =
        |name: &str| arguments().find(|it| matches!(it.0, Passing::Keyword(it) if it == name));
    let (position, sought, keyword) = match (index, sought.path.first()) {
        (Some(index), _) => {
            ((index < function.positional).then_some(index), sought.clone(), Some(name.into()))
        }
        // An item of `*args` or of `**kwargs`.
        (None, Some(Accessor::Index(index))) => {
            (Some(function.positional + index), sought.entered(), None)
        }
        (None, Some(Accessor::Key(key))) => (None, sought.entered(), key.as_name()),
        (None, _) => return Ok(Passed::Somehow),
    };
    if let Some((_, node)) = keyword.as_deref().and_then(by_keyword) {
        return Ok(Passed::As(Rc::clone(node), sought));
    }
    if let Some(position) = position {
        let Some(mut left) = position.checked_sub(is_bound.into()) else {
            let owner = owner.filter(|it| {
                !function.is_class_method && !moment.source.text(it).starts_with("super(")
            });
            return Ok(owner.map_or(Passed::Somehow, |owner| Passed::As(Rc::clone(owner), sought)));
        };
        for (passing, node) in arguments() {
            let count = match passing {
                Passing::Position if left == 0 => return Ok(Passed::As(Rc::clone(node), sought)),
                Passing::Position => 1,
                Passing::Star => {
                    let Some(Value::Object(id)) = moment.value(&node.children[0])? else {
                        return Ok(Passed::Somehow);
                    };
                    let Some(count) = state.view_object(id)?.length() else {
                        return Ok(Passed::Somehow);
                    };
                    if left < count as usize {
                        return Ok(Passed::As(
                            Rc::clone(&node.children[0]),
                            sought.inside([Accessor::Index(left)]),
                        ));
                    }
                    count as usize
                }
                _ => 0,
            };
            left -= count;
        }
    }
    let Some(keyword) = keyword else { return Ok(Passed::Somehow) };
    let entry = sought.inside([Accessor::Key(Value::Str(keyword.as_bytes().into()))]);
    for (_, node) in arguments().filter(|it| *it.0 == Passing::DoubleStar) {
        let Some(mapping) = moment.value(node)? else { return Ok(Passed::Somehow) };
        if entry.within(&mapping, state)?.is_some() {
            return Ok(Passed::As(Rc::clone(node), entry));
        } else if kind(&mapping, state)? != Some(Kind::Dict) {
            return Ok(Passed::Somehow);
        }
    }
    let default = index.and_then(|index| function.parameters[index].1.clone());
    Ok(default.map_or(Passed::Somehow, Passed::Default))
}
