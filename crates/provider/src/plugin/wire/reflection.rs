//! Checks the hand-written messages against the descriptors that real providers serve.

use std::collections::HashMap;

use bytes::Bytes;
use prost::Message;

use super::{METHODS, Protocol, calls, schema, streams};
use crate::plugin::connection::Connection;
use crate::plugin::runtime;
use crate::plugin::tests::mirrored;

/// What the `messages!` macro records of one struct.
pub struct Declared {
    pub rust_name: &'static str,
    /// One name for both protocols, or one for each. An empty one says that the protocol lacks the message.
    pub names: &'static [&'static str],
    /// Tag, name, encoding and Rust type.
    pub fields: &'static [(i32, &'static str, &'static str, &'static str)],
}

impl Declared {
    fn full_name(&self, protocol: Protocol) -> Option<String> {
        let name = if protocol == Protocol::V5 { self.names.first() } else { self.names.last() }?;
        match name.chars().next()? {
            first if first.is_lowercase() => Some(format!(".{name}")),
            _ => Some(format!(".tfplugin{}.{name}", protocol.number())),
        }
    }
}

#[derive(Message)]
struct Question {
    #[prost(string, tag = 4)]
    file_containing_symbol: String,
}

#[derive(Message)]
struct Answer {
    #[prost(message, optional, tag = 4)]
    found: Option<Files>,
}

#[derive(Message)]
struct Files {
    #[prost(message, repeated, tag = 1)]
    files: Vec<File>,
}

#[derive(Message)]
struct File {
    #[prost(string, tag = 2)]
    package: String,
    #[prost(message, repeated, tag = 4)]
    messages: Vec<Descriptor>,
    #[prost(message, repeated, tag = 6)]
    services: Vec<Service>,
}

#[derive(Message)]
struct Service {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, repeated, tag = 2)]
    methods: Vec<Named>,
}

#[derive(Message)]
struct Named {
    #[prost(string, tag = 1)]
    name: String,
}

#[derive(Message)]
struct Descriptor {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, repeated, tag = 2)]
    fields: Vec<Field>,
    #[prost(message, repeated, tag = 3)]
    nested: Vec<Descriptor>,
}

#[derive(Message)]
struct Field {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(int32, tag = 3)]
    number: i32,
    #[prost(int32, tag = 4)]
    label: i32,
    #[prost(int32, tag = 5)]
    kind: i32,
    #[prost(string, tag = 6)]
    type_name: String,
}

const REPEATED: i32 = 3;
const MESSAGE: i32 = 11;

/// The descriptor's type numbers that an encoding can read.
fn readable_kinds(encoding: &str) -> &'static [i32] {
    match encoding.split([',', ' ']).next() {
        Some("int64") => &[3],
        Some("int32") => &[5, 14],
        Some("bool") => &[8],
        Some("string") => &[9],
        Some("message") => &[MESSAGE],
        Some("bytes") => &[12, MESSAGE],
        _ => &[],
    }
}

#[derive(Default)]
struct Served {
    messages: HashMap<String, Vec<Field>>,
    methods: Vec<String>,
}

impl Served {
    fn ask(connection: &Connection) -> Served {
        const PATH: &str = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
        let provider = format!("tfplugin{}.Provider", connection.protocol.number());
        let mut served = Served::default();
        for symbol in [&provider, "plugin.GRPCStdio", "plugin.GRPCController"] {
            let question = Question { file_containing_symbol: symbol.to_owned() };
            let answer: Bytes = runtime().block_on(connection.channel.call(PATH, &question)).unwrap();
            for file in Answer::decode(answer).unwrap().found.unwrap().files {
                for service in &file.services {
                    let path = |method: &Named| format!("/{}.{}/{}", file.package, service.name, method.name);
                    served.methods.extend(service.methods.iter().map(path));
                }
                served.add(&format!(".{}", file.package), file.messages);
            }
        }
        served
    }

    fn add(&mut self, prefix: &str, messages: Vec<Descriptor>) {
        for message in messages {
            let name = format!("{prefix}.{}", message.name);
            self.add(&name, message.nested);
            self.messages.insert(name, message.fields);
        }
    }

    fn assert_fits(&self, declared: &Declared, message: &str, protocol: Protocol) {
        let fields = self.messages.get(message).unwrap_or_else(|| panic!("{message} is not served"));
        for &(tag, name, encoding, ty) in declared.fields {
            let place = format!("{message}.{name}");
            let field = fields.iter().find(|field| field.number == tag).unwrap_or_else(|| panic!("{place}"));
            assert_eq!(field.name, name.trim_start_matches("r#"), "{place}");
            assert_eq!(field.label == REPEATED, encoding.contains("repeated"), "{place}");
            assert!(readable_kinds(encoding).contains(&field.kind), "{place}");
            if encoding.starts_with("message") {
                let inner = ty.split(['<', '>']).nth(1).unwrap().trim();
                let inner = all_declared().find(|other| other.rust_name == inner).unwrap();
                if inner.full_name(protocol).as_ref() != Some(&field.type_name) {
                    self.assert_fits(inner, &field.type_name, protocol);
                }
            }
        }
    }
}

fn all_declared() -> impl Iterator<Item = &'static Declared> {
    calls::DECLARED.iter().chain(schema::DECLARED).chain(streams::DECLARED)
}

fn assert_protocol(provider: &str, protocol: Protocol) {
    let connection = runtime().block_on(Connection::open(&mirrored(provider))).unwrap();
    assert_eq!(connection.protocol, protocol);
    let served = Served::ask(&connection);
    for path in
        METHODS.iter().map(|method| method.path(protocol)).chain([super::SHUTDOWN_PATH, super::STDIO_PATH])
    {
        assert!(served.methods.iter().any(|served| served == path), "{path} is not served");
    }
    for declared in all_declared() {
        if let Some(message) = declared.full_name(protocol) {
            served.assert_fits(declared, &message, protocol);
        }
    }
    let configure =
        if protocol == Protocol::V5 { "Configure.Response" } else { "ConfigureProvider.Response" };
    let shared = [
        ("Findings", configure),
        ("Findings", "ValidateEphemeralResourceConfig.Response"),
        ("Findings", "CloseEphemeralResource.Response"),
        ("RenewRequest", "CloseEphemeralResource.Request"),
        ("Findings", "ValidateActionConfig.Response"),
        ("Findings", "ValidateListResourceConfig.Response"),
        ("ActionRequest", "InvokeAction.Request"),
    ];
    for (rust_name, message) in shared {
        let declared = all_declared().find(|declared| declared.rust_name == rust_name).unwrap();
        served.assert_fits(declared, &format!(".tfplugin{}.{message}", protocol.number()), protocol);
    }
}

#[test]
#[ignore = "needs the lab"]
fn messages_match_protocol_5() {
    assert_protocol("random", Protocol::V5);
}

#[test]
#[ignore = "needs the lab"]
fn messages_match_protocol_6() {
    assert_protocol("restapi", Protocol::V6);
}
