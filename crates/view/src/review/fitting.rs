//! Cutting a document down to a size, item by item, so that whatever is opened is closed.
//!
//! Sizes are in bytes, which no way of counting characters exceeds.

use crate::style::counted;

pub(super) struct Item {
    pub text: String,
    /// How many of the section's things it stands for.
    pub count: usize,
}

pub(super) struct Section {
    pub opening: String,
    pub closing: String,
    pub noun: &'static str,
    /// The same content, ever more tersely. The first that fits is taken, or else a part of the last.
    pub forms: Vec<Vec<Item>>,
    /// It gets its room before the others get any.
    pub is_essential: bool,
}

impl Section {
    fn size(&self, items: &[Item]) -> usize {
        self.opening.len() + self.closing.len() + items.iter().map(|it| it.text.len()).sum::<usize>()
    }

    fn least(&self) -> usize {
        self.forms.iter().map(|form| self.size(form)).min().unwrap_or(0)
    }

    fn count(&self) -> usize {
        self.forms.first().into_iter().flatten().map(|item| item.count).sum()
    }

    /// The text within `room`, and how many things it leaves out.
    fn within(&self, room: usize) -> (String, usize) {
        let form = self.forms.iter().find(|form| self.size(form) <= room).or(self.forms.last());
        let (mut text, mut left_out) = (String::new(), 0);
        for item in form.into_iter().flatten() {
            if self.size(&[]) + text.len() + item.text.len() <= room {
                text.push_str(&item.text);
            } else {
                left_out += item.count;
            }
        }
        (if text.is_empty() { text } else { format!("{}{text}{}", self.opening, self.closing) }, left_out)
    }
}

/// `None` if not even `head` and the note on what is left out have room.
pub(super) fn fit(head: &str, mut sections: Vec<Section>, limit: usize) -> Option<String> {
    sections.retain(|section| section.forms.first().is_some_and(|form| !form.is_empty()));
    let whole = head.len() + sections.iter().map(|it| it.size(&it.forms[0])).sum::<usize>();
    let longest_note = note(sections.iter().map(|it| (it.noun, it.count())));
    let mut room = limit.checked_sub(head.len() + if whole <= limit { 0 } else { longest_note.len() })?;
    let mut parts = vec![(String::new(), 0); sections.len()];
    for essential in [true, false] {
        // The small ones first, each with an even share of what is left, so that no flood of one kind hides another.
        let mut tier: Vec<usize> =
            (0..sections.len()).filter(|&at| sections[at].is_essential == essential).collect();
        tier.sort_by_key(|&at| sections[at].least());
        for (done, &at) in tier.iter().enumerate() {
            parts[at] = sections[at].within(sections[at].least().min(room / (tier.len() - done)));
            room -= parts[at].0.len();
        }
        for at in tier {
            room += parts[at].0.len();
            parts[at] = sections[at].within(room);
            room -= parts[at].0.len();
        }
        if parts.iter().any(|(_, left_out)| *left_out > 0) {
            room = 0;
        }
    }
    let note = note(sections.iter().zip(&parts).map(|(section, (_, left_out))| (section.noun, *left_out)));
    Some(
        [head]
            .into_iter()
            .chain(parts.iter().map(|(text, _)| text.as_str()))
            .chain([note.as_str()])
            .collect(),
    )
}

fn note(left_out: impl Iterator<Item = (&'static str, usize)>) -> String {
    let counts: Vec<_> =
        left_out.filter(|(_, count)| *count > 0).map(|(noun, count)| counted(count, noun)).collect();
    match counts.is_empty() {
        true => String::new(),
        false => format!("**Left out for size:** {}. `terrane show` has all.\n\n", counts.join(", ")),
    }
}
