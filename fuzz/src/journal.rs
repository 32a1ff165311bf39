//! The journal: as it is, and with a checksum put before each line so that its content is reached.

pub fn read(bytes: &[u8]) {
    let mut framed = b"terrane journal 1\n".to_vec();
    for line in bytes.split(|byte| *byte == b'\n') {
        framed.extend([format!("{:08x} ", crc32fast::hash(line)).as_bytes(), line, b"\n"].concat());
    }
    for journal in [bytes, &framed] {
        std::hint::black_box(terrane_store::check_journal(journal).map(|state| state.encode()).is_ok());
    }
}
