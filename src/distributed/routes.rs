//! Taking each value from the rank that has its row to the rank that has its front.

use crate::Result;
use crate::matrix::{Index, bytes, held, zeroed};
use crate::numeric::Element;
use crate::order::split;
use crate::ranks::RowBlocks;

pub struct Routes<T> {
    /// This rank's own slots that the others want, rank after rank, and how many each wants.
    wanted: Vec<Index>,
    sent_lengths: Vec<usize>,
    sent: Vec<T>,
    received_lengths: Vec<usize>,
    /// The values of this rank's fronts, in the order of their slots.
    pub received: Vec<T>,
}

impl<T: Element> Routes<T> {
    /// `used` lists the slots of the whole pattern that this rank's fronts have, ascending.
    pub fn new(blocks: &RowBlocks, used: &[Index]) -> Result<Self> {
        let before = |slot: usize| used.partition_point(|&used| (used as usize) < slot);
        let of_rank = |rank| &used[before(blocks.slots_of(rank).start)..before(blocks.slots_of(rank).end)];
        let requests: Vec<_> = (0..blocks.ranks.size()).map(of_rank).collect();
        let (mut wanted, sent_lengths) = blocks.ranks.exchange_lists(&requests)?;
        let first = blocks.slots_of(blocks.ranks.rank()).start as Index;
        wanted.iter_mut().for_each(|slot| *slot -= first);
        let received_lengths = requests.iter().map(|list| list.len()).collect();
        Ok(Self { sent: zeroed(wanted.len())?, wanted, sent_lengths, received_lengths, received: zeroed(used.len())? })
    }

    /// Sends the values of this rank's rows, and receives those of its fronts.
    pub fn exchange(&mut self, blocks: &RowBlocks, values: &[T]) -> Result<()> {
        self.sent.iter_mut().zip(&self.wanted).for_each(|(sent, &slot)| *sent = values[slot as usize]);
        let sent: Vec<&[T]> =
            split(&mut self.sent, self.sent_lengths.iter().copied()).into_iter().map(|list| &*list).collect();
        blocks.ranks.exchange(&sent, split(&mut self.received, self.received_lengths.iter().copied()))
    }

    pub fn bytes(&self) -> u64 {
        held(&self.wanted) + bytes::<T>(self.sent.len() + self.received.len())
    }
}
