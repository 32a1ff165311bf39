//! The frame of a plan's file: a magic line, the format's version, sections that each start with their length, and a
//! CRC-32 of all that. Numbers are little-endian.

use terrane_diag::Diagnostic;

pub(crate) struct Envelope {
    pub magic: &'static [u8],
    pub format: u32,
}

impl Envelope {
    pub fn pack(&self, sections: &[&[u8]]) -> Vec<u8> {
        let mut bytes = [self.magic, &self.format.to_le_bytes()].concat();
        for section in sections {
            bytes.extend((section.len() as u64).to_le_bytes());
            bytes.extend(*section);
        }
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// The format, which may be an earlier one, and the sections.
    pub fn unpack<'b>(&self, bytes: &'b [u8]) -> Result<(u32, Vec<&'b [u8]>), Diagnostic> {
        if bytes.starts_with(b"PK\x03\x04") {
            return Err(unreadable(
                "It is a zip archive, as OpenTofu's and Terraform's plans are. terrane reads only its own.",
            ));
        }
        let rest = bytes
            .strip_prefix(self.magic)
            .ok_or_else(|| unreadable("It is not a plan that terrane saved."))?;
        let (format, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
        let format = u32::from_le_bytes(*format);
        if !(1..=self.format).contains(&format) {
            return Err(unreadable(format!(
                "It has format {format}, and this terrane reads up to {}.",
                self.format
            )));
        }
        let (mut rest, checksum) = rest.split_last_chunk().ok_or_else(damaged)?;
        if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        let mut sections = Vec::new();
        while let Some((length, after)) = rest.split_first_chunk() {
            let length = u64::from_le_bytes(*length).try_into().map_err(|_| damaged())?;
            let section;
            (section, rest) = after.split_at_checked(length).ok_or_else(damaged)?;
            sections.push(section);
        }
        Ok((format, sections))
    }
}

fn unreadable(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Cannot read the plan", detail).hint("Make a plan with \"terrane plan -out=FILE\".")
}

pub(crate) fn damaged() -> Diagnostic {
    unreadable("It is damaged or cut short.")
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENVELOPE: Envelope = Envelope { magic: b"plan", format: 1 };
    const SECTIONS: [&[u8]; 3] = [b"{}", b"", b"plan"];

    #[test]
    fn sections_survive_a_round_trip() {
        assert_eq!(ENVELOPE.unpack(&ENVELOPE.pack(&SECTIONS)), Ok((1, SECTIONS.to_vec())));
    }

    #[test]
    fn every_cut_and_every_flipped_bit_is_refused() {
        let whole = ENVELOPE.pack(&SECTIONS);
        for at in 0..whole.len() {
            assert!(ENVELOPE.unpack(&whole[..at]).is_err(), "cut at {at}");
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            assert!(ENVELOPE.unpack(&flipped).is_err(), "flipped at {at}");
        }
    }
}
