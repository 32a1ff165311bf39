//! `metadata functions -json`

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};
use terrane_lang::functions::{Function, Param, all};
use terrane_value::Type;

pub fn functions() -> String {
    let under_both_names = |function| ["", "core::"].map(|namespace| entry(namespace, function));
    let signatures: BTreeMap<String, Json> = all().flat_map(under_both_names).collect();
    format!("{}\n", json!({ "format_version": "1.0", "function_signatures": signatures }))
}

fn entry(namespace: &str, function: &Function) -> (String, Json) {
    let mut signature =
        json!({ "description": function.description(), "return_type": type_json(&function.returns) });
    if !function.params.is_empty() {
        signature["parameters"] = function.params.iter().map(parameter).collect();
    }
    if let Some(variadic) = &function.variadic {
        signature["variadic_parameter"] = parameter(variadic);
    }
    (format!("{namespace}{}", function.name), signature)
}

fn parameter(param: &Param) -> Json {
    let mut parameter = json!({ "name": param.name, "type": type_json(&param.ty) });
    if param.allows_null {
        parameter["is_nullable"] = true.into();
    }
    parameter
}

fn type_json(ty: &Type) -> Json {
    serde_json::from_str(&terrane_value::json::encode_type(ty)).unwrap_or_default()
}
