//! Character encodings, by their IANA names.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252, WINDOWS_1254};

use super::CallError;
use super::function::CallResult;

/// The upper halves of the DOS code pages, which the web standard lacks.
const IBM_437: &str = concat!(
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐",
    "└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u{a0}",
);
const IBM_850: &str = concat!(
    "ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜø£Ø×ƒáíóúñÑªº¿®¬½¼¡«»░▒▓│┤ÁÂÀ©╣║╗╝¢¥┐",
    "└┴┬├─┼ãÃ╚╔╩╦╠═╬¤ðÐÊËÈıÍÎÏ┘┌█▄¦Ì▀ÓßÔÒõÕµþÞÚÛÙýÝ¯´\u{ad}±‗¾¶§÷¸°¨·¹³²■\u{a0}",
);

enum Charset {
    /// The byte order, and whether a mark announces it.
    Utf16(&'static Encoding, bool),
    /// The characters of the bytes from 0x80 on, above ASCII.
    Table(Vec<char>),
    Other(&'static Encoding),
}

fn find(name: &str) -> CallResult<Charset> {
    let lower = name.trim().to_ascii_lowercase();
    let unsupported = || CallError::at(1, "the character encoding is not supported").quoting(name);
    Ok(match lower.as_str() {
        "utf-16" | "csutf16" => Charset::Utf16(UTF_16BE, true),
        "utf-16be" | "csutf16be" => Charset::Utf16(UTF_16BE, false),
        "utf-16le" | "csutf16le" => Charset::Utf16(UTF_16LE, false),
        "us-ascii" | "us" | "csascii" | "ansi_x3.4-1968" | "iso646-us" | "ibm367" | "cp367" => {
            Charset::Table(Vec::new())
        }
        "ibm437" | "cp437" | "437" => Charset::Table(IBM_437.chars().collect()),
        "ibm850" | "cp850" | "850" => Charset::Table(IBM_850.chars().collect()),
        // Only the web standard knows these, or gives them another meaning.
        "utf8" | "ascii" | "sjis" | "gb2312" | "tis-620" | "iso-8859-11" => return Err(unsupported()),
        _ if lower.starts_with("cp125") || lower.starts_with("x-") || lower.starts_with("iso8859") => {
            return Err(unsupported());
        }
        _ => match Encoding::for_label(lower.as_bytes())
            .filter(|it| it.output_encoding() == *it)
            .ok_or_else(unsupported)?
        {
            page if [WINDOWS_1252, WINDOWS_1254].contains(&page) && !lower.starts_with("windows") => {
                latin(page)
            }
            other => Charset::Other(other),
        },
    })
}

fn is_high_control(c: char) -> bool {
    ('\u{80}'..='\u{9f}').contains(&c)
}

/// The web standard takes the names of Latin-1 and Latin-5 for Windows code pages, which lack their controls.
fn latin(page: &'static Encoding) -> Charset {
    let letters: Vec<u8> = (0xa0..=0xff).collect();
    Charset::Table(
        ('\u{80}'..='\u{9f}').chain(page.decode_without_bom_handling(&letters).0.chars()).collect(),
    )
}

pub(super) fn encode(text: &str, name: &str) -> CallResult<Vec<u8>> {
    let bytes = match find(name)? {
        Charset::Utf16(order, has_mark) => {
            let units =
                (has_mark && !text.is_empty()).then_some(0xfeff).into_iter().chain(text.encode_utf16());
            Some(
                units.flat_map(if order == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes }).collect(),
            )
        }
        Charset::Table(upper) => {
            let byte = |c: char| {
                if c.is_ascii() {
                    Some(c as u8)
                } else {
                    Some(0x80 + upper.iter().position(|it| *it == c)? as u8)
                }
            };
            text.chars().map(byte).collect()
        }
        Charset::Other(encoding) => {
            let (bytes, _, has_failed) = encoding.encode(text);
            (!(has_failed || encoding.is_single_byte() && text.contains(is_high_control)))
                .then(|| bytes.into())
        }
    };
    bytes.ok_or_else(|| CallError::at(0, "the string has characters that the encoding cannot represent"))
}

pub(super) fn decode(bytes: &[u8], name: &str) -> CallResult<String> {
    let text = match find(name)? {
        Charset::Utf16(order, has_mark) => {
            let marked = Encoding::for_bom(bytes).filter(|(_, length)| has_mark && *length == 2);
            let (order, skipped) = marked.unwrap_or((order, 0));
            Some(order.decode_without_bom_handling(&bytes[skipped..]).0.into_owned())
        }
        Charset::Table(upper) => {
            let character = |byte: &u8| {
                byte.checked_sub(0x80)
                    .map_or(Some(char::from(*byte)), |at| upper.get(usize::from(at)).copied())
            };
            bytes.iter().map(character).collect()
        }
        Charset::Other(encoding) => Some(encoding.decode_without_bom_handling(bytes).0.into_owned())
            .filter(|text| !(encoding.is_single_byte() && text.contains(is_high_control))),
    };
    let text = text.filter(|text: &String| !text.contains(char::REPLACEMENT_CHARACTER));
    text.ok_or_else(|| CallError::at(0, "the bytes are not valid in that encoding"))
}
