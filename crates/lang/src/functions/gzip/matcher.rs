//! Finds repeats with hash chains and lazy matching.
//!
//! The algorithm is zlib's, by Jean-loup Gailly and Mark Adler, as section 4 of RFC 1951 describes it. The constants
//! and the hash are those of the default level of Go's `compress/flate`, since they decide which repeats are found.

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// A match this long is taken without looking one byte further.
const TAKEN_AT_ONCE: usize = 16;
/// A match this long ends the search of a chain.
const GOOD_ENOUGH: usize = 128;
const CANDIDATES: usize = 128;
/// A shortest match from further back costs more than its literals.
const FARTHEST_SHORTEST: usize = 4096;
const BLOCK_TOKENS: usize = 1 << 14;
const HASH_BITS: u32 = 17;
const HASH_FACTOR: u32 = 0x1e35_a7bd;

#[derive(Clone, Copy)]
pub(super) enum Token {
    Literal(u8),
    Repeat(Repeat),
}

#[derive(Clone, Copy)]
pub(super) struct Repeat {
    pub length: usize,
    pub distance: usize,
}

/// Earlier positions by the hash of their four bytes. Positions are stored plus one, so that zero is none.
struct Chains<'a> {
    input: &'a [u8],
    newest: Vec<u32>,
    older: Vec<u32>,
    /// The reference reads through a buffer of two windows, and cannot see before this position.
    buffer_start: usize,
}

impl Chains<'_> {
    fn advance_buffer(&mut self, position: usize) {
        let end = self.buffer_start + 2 * WINDOW;
        if self.input.len() > end && position + SHORTEST + LONGEST > end {
            self.buffer_start += WINDOW;
        }
    }

    /// Records `position`, and returns the previous one with the same hash.
    fn insert(&mut self, position: usize) -> Option<usize> {
        let word = u32::from_be_bytes(*self.input[position..].first_chunk()?);
        let slot = &mut self.newest[(word.wrapping_mul(HASH_FACTOR) >> (32 - HASH_BITS)) as usize];
        let previous = std::mem::replace(slot, position as u32 + 1);
        self.older[position % WINDOW] = previous;
        (previous as usize).checked_sub(1)
    }

    fn longest_repeat(&self, position: usize, newest: usize) -> Option<Repeat> {
        let ahead = &self.input[position..self.input.len().min(position + LONGEST)];
        let oldest = position.saturating_sub(WINDOW).max(self.buffer_start);
        let chain = std::iter::successors(Some(newest), |&candidate| {
            (self.older[candidate % WINDOW] as usize).checked_sub(1).filter(|_| candidate > oldest)
        });
        let mut best: Option<Repeat> = None;
        for candidate in chain.take(CANDIDATES).take_while(|&candidate| candidate >= oldest) {
            let to_beat = best.map_or(SHORTEST - 1, |repeat| repeat.length);
            if ahead.get(to_beat) != self.input.get(candidate + to_beat) {
                continue;
            }
            let length = ahead.iter().zip(&self.input[candidate..]).take_while(|(a, b)| a == b).count();
            let distance = position - candidate;
            if length > to_beat && (length > SHORTEST || distance <= FARTHEST_SHORTEST) {
                best = Some(Repeat { length, distance });
                if length >= GOOD_ENOUGH.min(ahead.len()) {
                    break;
                }
            }
        }
        best
    }
}

impl Token {
    fn length(self) -> usize {
        match self {
            Token::Literal(_) => 1,
            Token::Repeat(repeat) => repeat.length,
        }
    }
}

/// The input as tokens. A repeat gives way to a literal if a longer one starts at the next byte.
struct Tokens<'a> {
    chains: Chains<'a>,
    position: usize,
    /// What starts at `position`, if the last token has looked there already.
    foreseen: Option<Token>,
}

impl Tokens<'_> {
    /// The longest token that starts at `position`. It is a literal if `rival` need not or cannot be beaten.
    fn look(&mut self, position: usize, rival: usize) -> Option<Token> {
        let (input, chains) = (self.chains.input, &mut self.chains);
        let literal = Token::Literal(*input.get(position)?);
        chains.advance_buffer(position);
        let newest =
            chains.insert(position).filter(|_| rival < TAKEN_AT_ONCE && input.len() - position > rival);
        Some(newest.and_then(|newest| chains.longest_repeat(position, newest)).map_or(literal, Token::Repeat))
    }
}

impl Iterator for Tokens<'_> {
    type Item = Token;

    fn next(&mut self) -> Option<Token> {
        let start = self.position;
        let here = self.foreseen.take().or_else(|| self.look(start, 0))?;
        let next = self.look(start + 1, here.length());
        if matches!(here, Token::Literal(_)) || next.is_some_and(|next| next.length() > here.length()) {
            (self.position, self.foreseen) = (start + 1, next);
            return Some(Token::Literal(self.chains.input[start]));
        }
        self.position += here.length();
        for skipped in start + 2..self.position {
            self.chains.insert(skipped);
        }
        Some(here)
    }
}

/// Hands `emit` each block's tokens, with the bytes they stand for if the reference could still store those.
pub(super) fn split_into_blocks(input: &[u8], mut emit: impl FnMut(&[Token], Option<&[u8]>)) {
    let chains = Chains { input, newest: vec![0; 1 << HASH_BITS], older: vec![0; WINDOW], buffer_start: 0 };
    let mut tokens = Tokens { chains, position: 0, foreseen: None };
    while tokens.position < input.len() {
        let start = tokens.position;
        let block: Vec<Token> = tokens.by_ref().take(BLOCK_TOKENS).collect();
        emit(&block, (start >= tokens.chains.buffer_start).then(|| &input[start..tokens.position]));
    }
}
