#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| terrane_fuzz::feed(terrane_fuzz::state::read, bytes));
