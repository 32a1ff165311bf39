//! A saved plan, with its checksum made right so that its content is reached, and the engine's part alone.

use terrane_engine::ParsedPlan;
use terrane_provider::Factories;
use terrane_root::PlanFile;
use terrane_state::State;

pub fn read(bytes: &[u8]) {
    let body = &bytes[..bytes.len().saturating_sub(4)];
    let file = PlanFile::decode(&[body, &crc32fast::hash(body).to_le_bytes()].concat());
    let base = State::default();
    let alone = ParsedPlan::parse(bytes).and_then(|plan| plan.resolve(&base)).map(|plan| (plan, base));
    for (plan, base) in [file.map(|file| (file.plan, file.base)), alone].into_iter().flatten() {
        std::hint::black_box((plan.summary(), plan.encode(&base, &Factories::default()).is_ok()));
    }
}
