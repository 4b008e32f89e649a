//! Keeps the log's picture of the top frame's variables true.

use ttd_format::Token;

use super::recorder::Recorder;
use crate::cpython::known;
use crate::heap::{FULL, Seen, Tag, Writer};
use crate::instrument::site::{Site, Source, Store};

/// What the log last said a variable was.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Shadow {
    pub tag: Tag,
    pub word: u64,
}

impl From<Seen> for Shadow {
    #[inline(always)]
    fn from(seen: Seen) -> Self {
        Self { tag: seen.tag, word: seen.word }
    }
}

impl Shadow {
    /// Logs the value of a slot of the top frame, if it is news.
    #[inline(always)]
    pub fn log(&mut self, log: &mut impl Writer, slot: u32, seen: Seen) {
        let (tag, word) = (self.tag, self.word);
        if tag == seen.tag && word == seen.word {
            return;
        }
        (self.tag, self.word) = (seen.tag, seen.word);
        // Counters and sums repeat their steps, which compresses well.
        if tag == Tag::Int && seen.tag == Tag::Int && seen.word >= 128 {
            log.put(Token::LocalAdd { slot, delta: seen.word.wrapping_sub(word) as i64 });
        } else {
            log.put(Token::Local { slot });
            log.write(seen);
        }
    }
}

impl Recorder {
    /// Logs what may have been stored since `site`.
    #[inline(always)]
    pub fn sync_variables(&mut self, site: &Site) {
        for &store in &site.stores {
            self.sync_variable(store);
        }
    }

    #[inline(never)]
    pub fn sync_variable(&mut self, store: Store) {
        let (top, slot, known) = (self.stacks.top(), store.slot, known());
        let object = top.frame.slot(slot as usize);
        let (shadow, heap) = (&mut top.shadows[slot as usize], &mut self.heap);
        let seen = if !object.is_null() && object.is(known.str) && object.str_length() > 64 {
            let is_extended =
                matches!(store.source, Source::Added | Source::Extended) && shadow.tag == Tag::Long;
            heap.see_text_variable(top.frame, slot as usize, is_extended.then_some(shadow.word))
        } else {
            if shadow.tag == Tag::Long {
                heap.forget_growing_text(top.frame);
            }
            if store.source.is_in_place() {
                heap.see(object, FULL)
            } else {
                heap.see_afresh(object)
            }
        };
        shadow.log(heap, slot, seen);
        if store.source.is_in_place() && matches!(seen.tag, Tag::Object | Tag::Foreign) {
            self.after_in_place(object, false);
        }
    }
}
