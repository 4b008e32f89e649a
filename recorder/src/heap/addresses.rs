//! From an object's address to its entry.
//!
//! Every death of a list, dict or instance in the process looks here. A table with a cell for
//! each possible address answers in two loads, and is as local as the allocator is.

use rustc_hash::FxHashMap;

use super::Index;

/// No object is smaller than this, so no two start in one cell.
const CELL_BITS: u32 = 4;
pub const CELL: usize = 1 << CELL_BITS;
const REGION_BITS: u32 = 20;
const CELLS: usize = 1 << (REGION_BITS - CELL_BITS);
const DIRECT_REGIONS: usize = 1 << 12;

/// Each cell is an index plus one. Pages that are never written take no memory.
type Cells = Box<[u32; CELLS]>;

pub struct Addresses {
    direct: Box<[Option<(usize, Cells)>; DIRECT_REGIONS]>,
    /// Regions whose place in `direct` another had taken.
    colliding: FxHashMap<usize, Cells>,
}

impl Default for Addresses {
    fn default() -> Self {
        let direct = vec![None; DIRECT_REGIONS].try_into().unwrap_or_else(|_| unreachable!());
        Self { direct, colliding: FxHashMap::default() }
    }
}

fn new_region() -> Cells {
    vec![0; CELLS].try_into().unwrap_or_else(|_| unreachable!())
}

impl Addresses {
    #[inline(always)]
    pub fn get(&self, address: usize) -> Option<Index> {
        let region = self.region(address >> REGION_BITS)?;
        region[(address >> CELL_BITS) % CELLS].checked_sub(1).map(Index)
    }

    #[inline(always)]
    fn region(&self, number: usize) -> Option<&Cells> {
        let (first, region) = self.direct[number % DIRECT_REGIONS].as_ref()?;
        if *first == number { Some(region) } else { self.colliding_region(number) }
    }

    pub fn regions(&self) -> Vec<usize> {
        let direct = self.direct.iter().flatten().map(|(number, _)| number);
        direct.chain(self.colliding.keys()).copied().collect()
    }

    /// The addresses of a region's objects whose entries are packed.
    pub fn packed_in(&self, region: usize) -> Vec<usize> {
        let cells = self.region(region).into_iter().flat_map(|cells| cells.iter().enumerate());
        let packed = cells.filter(|(_, cell)| Index(cell.saturating_sub(1)).is_packed());
        packed.map(|(number, _)| region << REGION_BITS | number << CELL_BITS).collect()
    }

    #[cold]
    fn colliding_region(&self, number: usize) -> Option<&Cells> {
        self.colliding.get(&number)
    }

    #[inline]
    pub fn set(&mut self, address: usize, index: Option<Index>) {
        let number = address >> REGION_BITS;
        let (first, region) =
            self.direct[number % DIRECT_REGIONS].get_or_insert_with(|| (number, new_region()));
        let region = if *first == number {
            region
        } else {
            self.colliding.entry(number).or_insert_with(new_region)
        };
        region[(address >> CELL_BITS) % CELLS] = index.map_or(0, |index| index.0 + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_and_colliding_regions_stay_distinct() {
        let first = 0x7f00_0000_0040;
        let places = [first, first + CELL, first + (DIRECT_REGIONS << REGION_BITS)];
        let mut addresses = Addresses::default();
        for (address, index) in places.into_iter().zip(0..) {
            assert!(addresses.get(address).is_none());
            addresses.set(address, Some(Index(index)));
        }
        let found = |addresses: &Addresses| places.map(|at| addresses.get(at).map(|index| index.0));
        assert_eq!(found(&addresses), [Some(0), Some(1), Some(2)]);
        addresses.set(first, None);
        assert_eq!(found(&addresses), [None, Some(1), Some(2)]);
        assert_eq!(addresses.regions().len(), 2);
    }
}
