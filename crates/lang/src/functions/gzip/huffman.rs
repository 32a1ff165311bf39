//! Canonical Huffman codes of limited length.

pub(super) struct Code {
    pub lengths: Vec<u8>,
    /// Each symbol's bits, reversed, since deflate packs them from the least significant end.
    pub bits: Vec<u16>,
}

impl Code {
    pub fn from_lengths(lengths: Vec<u8>) -> Code {
        let mut bits = vec![0; lengths.len()];
        let mut next = 0u32;
        for length in 1..=15 {
            for symbol in (0..lengths.len()).filter(|&symbol| lengths[symbol] == length) {
                bits[symbol] = (next as u16).reverse_bits() >> (16 - length);
                next += 1;
            }
            next <<= 1;
        }
        Code { lengths, bits }
    }

    /// The cheapest code with no word longer than `longest`, found by Larmore and Hirschberg's package-merge.
    pub fn for_counts(counts: &[usize], longest: usize) -> Code {
        let mut symbols: Vec<usize> = (0..counts.len()).filter(|&symbol| counts[symbol] > 0).collect();
        symbols.sort_by_key(|&symbol| counts[symbol]);
        let leaves: Vec<Item> =
            symbols.iter().map(|&symbol| Item { weight: counts[symbol], is_leaf: true }).collect();
        let depth = longest.min(leaves.len().saturating_sub(1)).max(1);
        let levels: Vec<Vec<Item>> =
            std::iter::successors(Some(leaves.clone()), |below| Some(package_and_merge(below, &leaves)))
                .take(depth)
                .collect();

        let mut lengths = vec![0; counts.len()];
        let mut wanted = (2 * leaves.len()).saturating_sub(2).max(leaves.len());
        for level in levels.iter().rev() {
            let chosen_leaves = level.iter().take(wanted).filter(|item| item.is_leaf).count();
            for &symbol in &symbols[..chosen_leaves] {
                lengths[symbol] += 1;
            }
            wanted = 2 * (wanted - chosen_leaves);
        }
        Code::from_lengths(lengths)
    }

    pub fn cost(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, &length)| count * usize::from(length)).sum()
    }
}

#[derive(Clone, Copy)]
struct Item {
    weight: usize,
    is_leaf: bool,
}

fn package_and_merge(below: &[Item], leaves: &[Item]) -> Vec<Item> {
    let packages =
        below.chunks_exact(2).map(|pair| Item { weight: pair[0].weight + pair[1].weight, is_leaf: false });
    let mut level: Vec<Item> = packages.chain(leaves.iter().copied()).collect();
    // The sort is stable, so a package comes before a leaf of equal weight, as in the reference's output.
    level.sort_by_key(|item| item.weight);
    level
}
