//! A saved plan, with its checksum made right so that its content is reached, and the engine's part alone.

use terrane_engine::Plan;
use terrane_provider::Factories;
use terrane_root::PlanFile;
use terrane_state::State;

pub fn read(bytes: &[u8]) {
    let body = &bytes[..bytes.len().saturating_sub(4)];
    let file = PlanFile::decode(&[body, &crc32fast::hash(body).to_le_bytes()].concat());
    let alone = Plan::decode(bytes, &State::default()).map(|plan| (plan, State::default()));
    for (plan, base) in [file.map(|file| (file.plan, file.base)), alone].into_iter().flatten() {
        std::hint::black_box((plan.summary(), plan.encode(&base, &Factories::default()).is_ok()));
    }
}
