//! Values as loose facts. Two types seldom describe an object with the same paths, but they use the same texts.

use terrane_value::Value;

use crate::leaves::for_each_leaf;

/// One primitive value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fact {
    /// The top-level attribute or block that holds it.
    pub attribute: String,
    /// The innermost one.
    pub name: String,
    pub text: String,
}

impl Fact {
    /// The old SDK stores these for what is not set.
    pub fn is_blank(&self) -> bool {
        matches!(&*self.text, "false" | "0")
    }

    /// Whether an equal value elsewhere means anything.
    pub fn is_telling(&self) -> bool {
        !self.is_blank() && self.text != "true"
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Facts(pub Vec<Fact>);

impl Facts {
    /// Of the top-level attributes of `object` that are wanted.
    pub fn of(object: &Value, is_wanted: impl Fn(&str) -> bool) -> Facts {
        let fields = object.as_fields().into_iter().flatten().filter(|(name, _)| is_wanted(name));
        Facts(fields.flat_map(|(name, value)| Facts::within(name, value).0).collect())
    }

    /// Of the value of one attribute, or of one of its elements.
    pub fn within(attribute: &str, value: &Value) -> Facts {
        let is_name = |step: &&str| !step.chars().all(|it| it == '*' || it.is_ascii_digit());
        let mut facts = Vec::new();
        for_each_leaf(value, &mut |leaf| {
            let name = leaf.path.rsplit('.').find(is_name).unwrap_or(attribute);
            facts.extend(leaf.text.map(|text| Fact {
                attribute: attribute.into(),
                name: name.into(),
                text: text.into(),
            }));
        });
        Facts(facts)
    }

    /// Of each element of a list or set. Any other value is its own only element.
    pub fn by_element(attribute: &str, value: &Value) -> Vec<Facts> {
        let elements = if value.as_seq().is_some() { value.children() } else { std::slice::from_ref(value) };
        elements.iter().map(|element| Facts::within(attribute, element)).collect()
    }

    pub fn telling(&self) -> impl Iterator<Item = &Fact> {
        self.0.iter().filter(|fact| fact.is_telling())
    }

    pub fn has_text(&self, text: &str) -> bool {
        self.0.iter().any(|fact| fact.text == text)
    }

    /// Whether it is here under its own name, or under another where nothing here has that name.
    pub fn holds(&self, fact: &Fact) -> bool {
        self.under_its_name(fact)
            .unwrap_or_else(|| fact.is_blank() || (fact.is_telling() && self.has_text(&fact.text)))
    }

    /// The same for an element of an inline block, whose name says something too: an element of `egress` holds
    /// `type = "egress"` and `egress = true`.
    pub fn element_holds(&self, fact: &Fact) -> bool {
        let Some(block) = self.0.first().map(|it| &it.attribute) else { return false };
        if fact.name == *block && !fact.is_telling() && self.under_its_name(fact).is_none() {
            return !fact.is_blank();
        }
        fact.text == *block || self.holds(fact)
    }

    /// Whether `other` has all that is set here, under the same names.
    pub fn is_within(&self, other: &Facts) -> bool {
        self.0.iter().all(|fact| fact.is_blank() || other.under_its_name(fact) == Some(true))
    }

    pub fn is_blank(&self) -> bool {
        self.0.iter().all(Fact::is_blank)
    }

    /// `None` if nothing here has the fact's name.
    pub fn under_its_name(&self, fact: &Fact) -> Option<bool> {
        self.0.iter().filter(|it| it.name == fact.name).map(|it| it.text == fact.text).reduce(|a, b| a || b)
    }
}

/// Whether more than half of the items pass. False for none.
pub(super) fn most<T>(items: impl IntoIterator<Item = T>, mut passes: impl FnMut(T) -> bool) -> bool {
    items.into_iter().map(|item| if passes(item) { 1 } else { -1 }).sum::<i64>() > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(fields: &[(&str, &str)]) -> Value {
        Value::object(fields.iter().map(|&(name, text)| (name, Value::string(text))))
    }

    fn describes(block: &str, element: &[(&str, &str)], resource: &[(&str, &str)]) -> bool {
        let element = Facts::within(block, &object(element));
        Facts::of(&object(resource), |_| true).0.iter().all(|fact| element.element_holds(fact))
    }

    #[test]
    fn a_value_may_change_its_name_but_not_its_meaning() {
        let element = [("from", "80"), ("to", "443"), ("cidr", "10.0.0.0/8")];
        assert!(describes("ingress", &element, &[("from", "80"), ("source", "10.0.0.0/8")]));
        assert!(!describes("ingress", &element, &[("from", "443"), ("to", "443")]));
        assert!(!describes("ingress", &element, &[("from", "0"), ("to", "443")]));
    }

    #[test]
    fn the_name_of_a_block_is_one_of_its_values() {
        let element = [("port", "80")];
        assert!(describes("egress", &element, &[("type", "egress"), ("egress", "true")]));
        assert!(describes("ingress", &element, &[("egress", "false")]));
        assert!(!describes("ingress", &element, &[("type", "egress")]));
        assert!(!describes("ingress", &element, &[("egress", "true")]));
        assert!(!describes("egress", &element, &[("egress", "false")]));
    }
}
