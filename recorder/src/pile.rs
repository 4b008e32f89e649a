//! A stack of boxes, whose top is one load away and which move to another without being copied.

pub struct Card<T> {
    pub value: T,
    below: Option<Box<Card<T>>>,
}

impl<T> Card<T> {
    pub fn new(value: T) -> Box<Self> {
        Box::new(Self { value, below: None })
    }
}

pub struct Pile<T> {
    top: Option<Box<Card<T>>>,
}

impl<T> Default for Pile<T> {
    fn default() -> Self {
        Self { top: None }
    }
}

impl<T> Pile<T> {
    #[inline(always)]
    pub fn push(&mut self, mut card: Box<Card<T>>) {
        // Both are known to be empty, which spares the code that would drop them.
        std::mem::forget(std::mem::replace(&mut card.below, self.top.take()));
        std::mem::forget(self.top.replace(card));
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<Box<Card<T>>> {
        let mut card = self.top.take()?;
        std::mem::forget(std::mem::replace(&mut self.top, card.below.take()));
        Some(card)
    }

    #[inline(always)]
    pub fn top(&mut self) -> Option<&mut T> {
        self.top.as_mut().map(|card| &mut card.value)
    }

    pub fn is_empty(&self) -> bool {
        self.top.is_none()
    }

    pub fn downwards(&mut self) -> impl Iterator<Item = &mut T> {
        let mut next = self.top.as_deref_mut();
        std::iter::from_fn(move || {
            let Card { value, below } = next.take()?;
            next = below.as_deref_mut();
            Some(value)
        })
    }
}

/// Left to the boxes, dropping would recurse.
impl<T> Drop for Pile<T> {
    fn drop(&mut self) {
        while self.pop().is_some() {}
    }
}
