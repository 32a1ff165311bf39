use terrane_value::Value;

use super::*;

const STATE: &[u8] = br#"{"serial": 3, "lineage": "l", "secret": "swordfish"}"#;

fn passphrase(name: &str, text: &str) -> Result<Method, String> {
    let settings = [
        ("passphrase", Value::string(text)),
        ("iterations", Value::int(200_000)),
        ("hash_function", "sha256".into()),
    ];
    let keys =
        Arc::new(KeyProvider::new(&Default::default(), "pbkdf2", name, &Value::object(settings), None)?);
    Ok(Method::AesGcm { keys, associated_data: Vec::new() })
}

fn encryption(method: &Method, fallbacks: &[Method]) -> Encryption {
    Encryption { subject: "state", method: method.clone(), fallbacks: fallbacks.to_vec() }
}

#[test]
fn only_the_right_passphrase_opens_only_unaltered_data() {
    let right = || encryption(&passphrase("a", "sixteen letters or more").unwrap(), &[]);
    let sealed = String::from_utf8(right().seal(STATE).unwrap()).unwrap();
    assert!(
        sealed.starts_with(r#"{"serial":3,"lineage":"l","meta":{"key_provider.pbkdf2.a":"#)
            && !sealed.contains("swordfish")
    );
    assert_eq!(right().open(sealed.as_bytes()).unwrap().plain, STATE);

    assert!(
        encryption(&passphrase("a", "another long passphrase").unwrap(), &[])
            .open(sealed.as_bytes())
            .is_err()
    );
    let altered = sealed.replace("\"encrypted_data\":\"", "\"encrypted_data\":\"AAAA");
    assert!(right().open(altered.as_bytes()).is_err());
    assert!(passphrase("a", "short").is_err());
}

#[test]
fn fallbacks_read_and_ask_for_a_rewrite() {
    let (old, new) =
        (passphrase("old", "the old passphrase").unwrap(), passphrase("new", "the new passphrase").unwrap());
    let rolling = encryption(&new, &[old.clone(), Method::Unencrypted]);
    let is_outdated = |stored: &[u8]| rolling.open(stored).unwrap().outdated;
    assert!(is_outdated(STATE) && is_outdated(&encryption(&old, &[]).seal(STATE).unwrap()));
    assert!(!is_outdated(&rolling.seal(STATE).unwrap()));
    assert!(encryption(&new, &[]).open(STATE).is_err());
}

#[test]
fn a_file_cannot_ask_for_endless_work() {
    let entry = to_base64(
        r#"{"salt": "AA==", "iterations": 4000000000, "hash_function": "sha512", "key_length": 32}"#,
    );
    let stored = format!(r#"{{"meta": {{"key_provider.pbkdf2.a": "{entry}"}}, "encryption_version": "v0"}}"#);
    let refusal = encryption(&passphrase("a", "sixteen letters or more").unwrap(), &[])
        .open(stored.as_bytes())
        .err()
        .unwrap();
    assert!(refusal.detail.contains("limit"), "{refusal}");
}
