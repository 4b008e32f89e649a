//! Whose `__repr__` a class has, from which the replayer knows how its instances read.

use crate::cpython::{Class, Obj, known};

/// As [`ttd_format::object::Kind::Class`] describes it.
pub fn of(class: Class) -> Option<String> {
    let known = known();
    let (owner, method) = class.resolution_order().iter().find_map(|&base| {
        let method = base.dict().map(|dict| dict.named("__repr__"));
        (method != Some(Obj::NULL)).then_some((base, method))
    })?;
    let with_fields = |style: &str, fields: Vec<String>| format!("{style} {}", fields.join(" "));
    let Some(function) = method.filter(|method| method.is(known.function)) else {
        let owner = match method {
            Some(method) if method.is(known.slot_wrapper) => method.descriptor_class(),
            Some(_) => return None,
            None => owner,
        };
        let fields = struct_fields(owner)
            .map(|fields| with_fields(&format!("struct:{}", owner.c_name()), fields));
        return fields.or_else(|| Some(owner.c_name().into()));
    };
    let module = function.function_globals().expect_dict().named_string("__name__")?;
    let qualname = function.function_code().qualname().string();
    let wrapped =
        function.stored_attribute("__wrapped__").non_null().filter(|it| it.is(known.function));
    let is_generated =
        |it: Obj| it.function_code().qualname().string().starts_with("__create_fn__");
    Some(match (&*module, qualname.split('.').next()?) {
        ("collections", "namedtuple") => {
            with_fields("namedtuple", names(owner.dict()?.named("_fields"))?)
        }
        _ if wrapped.is_some_and(is_generated) => {
            with_fields("dataclass", dataclass_fields(owner)?)
        }
        (module, name) => format!("{}.{name}", module.split('.').next()?),
    })
}

fn names(tuple: Obj) -> Option<Vec<String>> {
    let tuple = tuple.non_null().filter(|tuple| tuple.is(known().tuple))?;
    tuple.tuple().iter().map(|name| name.exact_string()).collect()
}

/// A struct sequence labels its items with its first members, even where some have no name.
fn struct_fields(class: Class) -> Option<Vec<String>> {
    let is_struct = class.inherits(known().tuple) && class.members().next().is_some();
    is_struct.then(|| class.members().map(|member| member.name.into()).collect())
}

fn dataclass_fields(class: Class) -> Option<Vec<String>> {
    let fields = class.dict()?.named("__dataclass_fields__").non_null();
    let (fields, mut shown) = (fields?.as_exact_dict()?, Vec::new());
    fields.entries(0..fields.slots(), |name, field| {
        let slot = |wanted| {
            let mut members = field.non_null()?.class().bases().flat_map(Class::members);
            members.find(|member| member.name == wanted)?.of(field).non_null()
        };
        let role =
            slot("_field_type").and_then(|role| role.stored_attribute("name").exact_string());
        if slot("repr") == Some(known().truth) && role.as_deref() == Some("_FIELD") {
            shown.extend(name.exact_string());
        }
    });
    Some(shown)
}
