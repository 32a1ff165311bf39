//! The state file. Whatever is read must be written in a form that reads back to the same bytes.

use terrane_state::{State, diff, merge};

pub fn read(bytes: &[u8]) {
    let Ok(state) = State::decode(bytes) else { return };
    let written = state.encode();
    let again = State::decode(&written).expect("what was written is a state");
    assert!(written == again.encode(), "the bytes are not canonical");
    std::hint::black_box((diff(&State::default(), &state), merge(&State::default(), &state, &again).is_ok()));
}
