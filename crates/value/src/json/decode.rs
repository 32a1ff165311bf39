//! Reading JSON as values.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Node, Reader, type_from_node};
use crate::collection::sorted_by_key;
use crate::convert::{parse_bool, parse_number, uniform_map, uniform_sequence};
use crate::{MAX_DEPTH, ObjectType, PathError, PathStep, Str, Type, Value, go_quote};

/// Reads a value that was written for `ty`. Absent attributes are null.
pub fn decode(text: &str, ty: &Type) -> Result<Value, PathError> {
    from_node(&Node::parse(text)?, ty)
}

/// [`decode`] that skips attributes which `ty` does not have, as a newer schema may have dropped some.
pub fn decode_known_attributes(text: &str, ty: &Type) -> Result<Value, PathError> {
    let (decoder, ty) = (Decoder { skip_extra: true, depth: 0 }, ty.without_optional());
    match &ty {
        Type::Object(object) if text.starts_with('{') => {
            Decoder { depth: 1, ..decoder }.whole_object(text, object)
        }
        _ => decoder.value(&Node::parse(text)?, &ty),
    }
}

pub fn from_node(node: &Node, ty: &Type) -> Result<Value, PathError> {
    Decoder { skip_extra: false, depth: 0 }.value(node, &ty.without_optional())
}

/// Reads any JSON with the type that it implies, as `jsondecode` does: arrays are tuples, and so on.
pub fn decode_implied(text: &str) -> Result<Value, PathError> {
    from_node_implied(&Node::parse(text)?)
}

pub fn from_node_implied(node: &Node) -> Result<Value, PathError> {
    implied(node, 0)
}

fn implied(node: &Node, depth: usize) -> Result<Value, PathError> {
    match node {
        _ if depth > MAX_DEPTH => Err(PathError::too_deep()),
        Node::Null => Ok(Value::null(Type::Dynamic)),
        Node::Bool(flag) => Ok(Value::bool(*flag)),
        Node::Number(text) => parse_number(text),
        Node::String(text) => Ok(Value::string(&**text)),
        Node::Array(items) => {
            items.iter().map(|item| implied(item, depth + 1)).collect::<Result<_, _>>().map(Value::tuple)
        }
        Node::Object(members) => {
            let mut attributes = Vec::with_capacity(members.len());
            for (name, member) in members {
                attributes.push((Str::from(&**name), implied(member, depth + 1)?));
            }
            let object = Value::object(attributes.iter().cloned());
            // The reference lets a repeated name replace only a value of the same type.
            let clashes = |(name, member): &&(Str, Value)| {
                object.get(name).is_some_and(|last| last.ty() != member.ty())
            };
            match (object.children().len() < attributes.len())
                .then(|| attributes.iter().find(clashes))
                .flatten()
            {
                Some((name, _)) => {
                    Err(PathError::new(format!("duplicate {} property in JSON object", go_quote(name))))
                }
                None => Ok(object),
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Decoder {
    skip_extra: bool,
    depth: usize,
}

type Members<'n, 'a> = &'n [(Cow<'a, str>, Node<'a>)];

impl Decoder {
    fn value(self, node: &Node, ty: &Type) -> Result<Value, PathError> {
        let inner = Decoder { depth: self.depth + 1, ..self };
        match (node, ty) {
            _ if self.depth > MAX_DEPTH => Err(PathError::too_deep()),
            (Node::Null, _) => Ok(Value::null(ty.clone())),
            (_, Type::Dynamic) => self.tagged(node),
            (Node::Bool(flag), Type::Bool) => Ok(Value::bool(*flag)),
            (Node::Bool(flag), Type::String) => Ok(Value::string(flag.to_string())),
            (Node::Number(text), Type::Number) => parse_number(text),
            (Node::Number(text), Type::String) => Ok(Value::string(*text)),
            (Node::String(text), Type::String) => Ok(Value::string(&**text)),
            (Node::String(text), Type::Number) => parse_number(text),
            (Node::String(text), Type::Bool) => parse_bool(text),
            (Node::Array(items), Type::List(element) | Type::Set(element)) => {
                uniform_sequence(ty, inner.elements(items, std::iter::repeat(&**element))?)
            }
            (Node::Array(items), Type::Tuple(types)) if items.len() == types.len() => {
                inner.elements(items, types.iter()).map(Value::tuple)
            }
            (Node::Object(members), Type::Map(element)) => inner.map(members, ty, element),
            (Node::Object(members), Type::Object(object)) => inner.object(members, object),
            _ => Err(PathError::required(ty)),
        }
    }

    fn tagged(self, node: &Node) -> Result<Value, PathError> {
        let (Some(value), Some(ty)) = (node.get("value"), node.get("type")) else {
            return Err(PathError::new("an object with \"value\" and \"type\" is required"));
        };
        self.value(value, &type_from_node(ty)?.without_optional())
    }

    fn elements<'t>(
        self,
        items: &[Node],
        types: impl Iterator<Item = &'t Type>,
    ) -> Result<Vec<Value>, PathError> {
        let mut values = Vec::with_capacity(items.len());
        for (position, (item, ty)) in items.iter().zip(types).enumerate() {
            values.push(self.value(item, ty).map_err(|error| error.inside(PathStep::position(position)))?);
        }
        Ok(values)
    }

    fn map(self, members: Members, ty: &Type, element: &Type) -> Result<Value, PathError> {
        let mut entries = Vec::with_capacity(members.len());
        for (key, member) in members {
            entries.push((
                &**key,
                self.value(member, element).map_err(|error| error.inside(PathStep::key(&**key)))?,
            ));
        }
        let (keys, values) = sorted_by_key(entries);
        uniform_map(ty, keys, values)
    }

    /// [`Decoder::object`] for all of `text`, which builds no tree of an attribute that repeats the one before it.
    fn whole_object(self, text: &str, object: &Arc<ObjectType>) -> Result<Value, PathError> {
        let (mut reader, types) = (Reader::new(text), object.types());
        let mut values: Vec<Value> = types.iter().cloned().map(Value::null).collect();
        let (mut previous, mut fault) = (None::<(&str, usize)>, None);
        reader.object(|reader, name| {
            let guess = previous.map_or(0, |(_, at)| at + 1);
            let Some(position) = object.position_near(&name, guess) else { return reader.skip() };
            let start = reader.position();
            let is_repeated = |(written, at): &(&str, usize)| {
                // A number could go on.
                written.ends_with(['"', ']', '}'])
                    && reader.rest().starts_with(written)
                    && types[*at] == types[position]
            };
            if let Some((written, at)) = previous.filter(is_repeated) {
                values[position] = values[at].clone();
                *reader = Reader::inside(text, start + written.len(), 1);
            } else {
                match self.value(&reader.node()?, &types[position]) {
                    Ok(value) => values[position] = value,
                    Err(error) => _ = fault.get_or_insert_with(|| error.inside(PathStep::attr(&*name))),
                }
            }
            previous = Some((&text[start..reader.position()], position));
            Ok(())
        })?;
        reader.finish()?;
        fault.map_or_else(|| Ok(Value::object_like(object, values)), Err)
    }

    fn object(self, members: Members, object: &Arc<ObjectType>) -> Result<Value, PathError> {
        let mut values: Vec<Value> = object.types().iter().cloned().map(Value::null).collect();
        let mut previous: Option<(&Node, usize)> = None;
        for (guess, (name, member)) in members.iter().enumerate() {
            match object.position_near(name, guess) {
                Some(position) => {
                    let ty = &object.types()[position];
                    // An attribute often repeats the one before it, as `tags_all` and `output` do.
                    let value = match previous.replace((member, position)) {
                        Some((node, at)) if node == member && object.types()[at] == *ty => {
                            Ok(values[at].clone())
                        }
                        _ => self.value(member, ty),
                    };
                    values[position] = value.map_err(|error| error.inside(PathStep::attr(&**name)))?;
                }
                None if self.skip_extra => {}
                None => return Err(PathError::new(format!("unsupported attribute {}", go_quote(name)))),
            }
        }
        Ok(Value::object_like(object, values))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_object_is_read_alike_from_its_text_and_from_its_tree() {
        let members =
            ["1", "12", " 1", r#""1""#, r#""x""#, "[1]", "[1]]", r#"["1"]"#, "{}", "null", "true", "["];
        let kinds = [Type::Number, Type::String, Type::list(Type::String)];
        let pairs = |count: usize| (0..count * count).map(move |it| (it / count, it % count));
        for (first, second) in pairs(kinds.len()) {
            let ty = Type::object([("a", kinds[first].clone()), ("b", kinds[second].clone())]);
            for (one, other) in pairs(members.len()) {
                for [a, b] in [["a", "b"], ["b", "a"], ["a", "a"], ["gone", "b"]] {
                    let text = format!(r#"{{"{a}":{},"{b}":{}}}"#, members[one], members[other]);
                    let from_tree =
                        || Decoder { skip_extra: true, depth: 0 }.value(&Node::parse(&text)?, &ty);
                    assert_eq!(decode_known_attributes(&text, &ty), from_tree(), "{text}");
                }
            }
        }
    }
}
