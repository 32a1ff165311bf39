//! A saved plan, with its checksum made right so that its content is reached, and the engine's part alone.
#![no_main]

use terrane_engine::Plan;
use terrane_root::PlanFile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| terrane_fuzz::on_large_stack(|| read(bytes)));

fn read(bytes: &[u8]) {
    let body = &bytes[..bytes.len().saturating_sub(4)];
    let file = PlanFile::decode(&[body, &crc32fast::hash(body).to_le_bytes()].concat());
    for plan in [file.map(|file| file.plan), Plan::decode(bytes)].into_iter().flatten() {
        std::hint::black_box((plan.summary(), plan.encode().is_ok()));
    }
}
