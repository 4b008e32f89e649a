//! A stack of boxes, whose top is one load away and which move to another without being copied.

pub struct Node<T> {
    pub value: T,
    below: Option<Box<Node<T>>>,
}

impl<T> Node<T> {
    pub fn new(value: T) -> Box<Self> {
        Box::new(Self { value, below: None })
    }
}

pub struct LinkedStack<T> {
    top: Option<Box<Node<T>>>,
}

impl<T> Default for LinkedStack<T> {
    fn default() -> Self {
        Self { top: None }
    }
}

impl<T> LinkedStack<T> {
    #[inline(always)]
    pub fn push(&mut self, mut node: Box<Node<T>>) {
        // Both are known to be empty, which spares the code that would drop them.
        std::mem::forget(std::mem::replace(&mut node.below, self.top.take()));
        std::mem::forget(self.top.replace(node));
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Box<Node<T>>> {
        let mut node = self.top.take()?;
        std::mem::forget(std::mem::replace(&mut self.top, node.below.take()));
        Some(node)
    }

    #[inline(always)]
    pub fn top(&mut self) -> Option<&mut T> {
        self.top.as_mut().map(|node| &mut node.value)
    }

    pub fn is_empty(&self) -> bool {
        self.top.is_none()
    }

    pub fn downwards(&mut self) -> impl Iterator<Item = &mut T> {
        let mut next = self.top.as_deref_mut();
        std::iter::from_fn(move || {
            let Node { value, below } = next.take()?;
            next = below.as_deref_mut();
            Some(value)
        })
    }
}

/// Left to the boxes, dropping would recurse.
impl<T> Drop for LinkedStack<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
