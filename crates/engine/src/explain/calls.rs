//! The functions that hand on a part of an argument as it is, and those that read something beside their arguments.

use terrane_syntax::{Call, Expr};
use terrane_value::{PathStep, Value};

use super::parts::{Part, any, position, step_for};
use super::scene::Site;
use super::trail::{Found, Tracer};
use crate::CauseKind;

impl Tracer<'_, '_> {
    pub(super) fn function(&mut self, whole: &Expr, call: &Call, site: &Site, part: &Part) -> Found {
        let name = call.name.strip_prefix("core::").unwrap_or(&call.name);
        match (name, &call.arguments[..]) {
            ("merge" | "concat", [list]) if call.expand_final && !part.keys_only => {
                let step = if name == "merge" { part.path.first().cloned() } else { None };
                self.expression(list, site, &part.split().1.vague().behind([any(), step.unwrap_or_else(any)]))
            }
            _ if call.expand_final => self.operands(whole, site),
            ("tolist" | "tomap" | "tostring" | "tonumber" | "tobool", [only]) => {
                self.expression(only, site, part)
            }
            ("sensitive" | "nonsensitive", [only]) => self.expression(only, site, &part.vague()),
            ("length" | "keys", [only]) => self.expression(only, site, &Part::KEYS),
            ("values", [only]) if !part.keys_only => {
                self.expression(only, site, &part.split().1.vague().behind([any()]))
            }
            ("one", [only]) => self.expression(only, site, &part.behind([any()]).vague()),
            ("merge" | "concat", all) if part.split().0.is_none() => {
                all.iter().map(|it| self.expression(it, site, &part.vague())).collect()
            }
            ("merge", all) => self.merge(all, site, part),
            ("concat", all) => self.concat(all, site, part),
            ("try", all) => self.first_of(all, site, part, |_| true),
            ("coalesce", all) => {
                self.first_of(all, site, part, |it| !it.is_null() && it.as_str() != Some(""))
            }
            ("coalescelist", all) => {
                self.first_of(all, site, part, |it| !it.is_known() || !it.children().is_empty())
            }
            ("element", [list, index]) => {
                let length = self.eval(list, site).map_or(0, |list| list.children().len());
                let wrapped =
                    position(&step_for(self.eval(index, site))).and_then(|it| it.checked_rem(length));
                self.selection(list, index, wrapped.map_or_else(any, PathStep::position), site, part)
            }
            ("lookup", [map, key, default @ ..]) => {
                let step = step_for(self.eval(key, site));
                let is_there = self.eval(map, site).is_some_and(|map| map.at(&step).is_some());
                let was_default =
                    default.iter().any(|it| self.eval(it, site).is_none_or(|value| part.was_in(&value)));
                let by_map = self.selection(
                    map,
                    key,
                    step,
                    site,
                    &if is_there && !was_default { part.clone() } else { part.vague() },
                );
                by_map.or(default
                    .iter()
                    .filter(|_| !is_there)
                    .map(|it| self.expression(it, site, &part.vague()))
                    .collect())
            }
            ("timestamp" | "plantimestamp" | "uuid" | "bcrypt", _) => {
                Found::cause(CauseKind::Impure(name.into()), whole.span, true)
            }
            _ if name.starts_with("file") || name == "templatefile" => {
                let file = Found::cause(CauseKind::File(name.into()), whole.span, false);
                let mut others = self.operands(whole, site);
                others.causes.retain(|cause| cause.kind != CauseKind::Edit);
                others.or(file)
            }
            _ => self.operands(whole, site),
        }
    }

    /// The last map that has the key gives the value. Any map may have had a key that is gone.
    fn merge(&mut self, maps: &[Expr], site: &Site, part: &Part) -> Found {
        let has_key = |map: &Expr| {
            self.eval(map, site).is_none_or(|it| !it.is_known() || it.at(&part.path[0]).is_some())
        };
        let winner = maps.iter().rposition(has_key);
        let is_sure = winner.and_then(|it| self.eval(&maps[it], site)).is_some_and(|it| it.is_known());
        let mut each = |maps: &[Expr], part: &Part| {
            maps.iter().map(|map| self.expression(map, site, part)).collect::<Found>()
        };
        match winner.filter(|_| is_sure) {
            Some(winner) => {
                each(&maps[winner..=winner], part).or_else(|| each(&maps[winner + 1..], &part.vague()))
            }
            None => each(maps, &part.vague()),
        }
    }

    /// An element also moves when a list before it grows or shrinks.
    fn concat(&mut self, lists: &[Expr], site: &Site, part: &Part) -> Found {
        let (step, rest) = part.split();
        let (mut wanted, mut moved) = (step.and_then(position), Found::default());
        for list in lists {
            let length = self.eval(list, site).filter(Value::is_known).map(|it| it.children().len());
            match wanted.zip(length) {
                Some((at, length)) if at < length => {
                    let rest = if moved.is_empty() { rest } else { rest.vague() };
                    return moved.or(self.expression(list, site, &rest.behind([PathStep::position(at)])));
                }
                Some((at, length)) => {
                    wanted = Some(at - length);
                    moved = moved.or(self.expression(list, site, &Part::KEYS));
                }
                None => {
                    wanted = None;
                    moved = moved.or(self.expression(list, site, &rest.vague().behind([any()])));
                }
            }
        }
        moved
    }

    /// The first argument that has a usable value gives it. One before it may have done so last time.
    fn first_of(&mut self, all: &[Expr], site: &Site, part: &Part, is_usable: fn(&Value) -> bool) -> Found {
        let chosen = all.iter().position(|it| self.eval(it, site).is_some_and(|it| is_usable(&it)));
        let part = if chosen == Some(0) { part.clone() } else { part.vague() };
        let tried = &all[..chosen.map_or(all.len(), |chosen| chosen + 1)];
        tried.iter().map(|argument| self.expression(argument, site, &part)).collect()
    }
}
