//! An inverted index, so that finding what shares a value does not mean comparing all pairs.

use rustc_hash::FxHashMap;

use crate::ids::Term;

#[derive(Default)]
pub(crate) struct Index {
    terms: FxHashMap<Box<str>, Term>,
    /// For each term, the documents that have it, in order.
    postings: Vec<Vec<usize>>,
    key: String,
}

impl Index {
    pub fn term(&mut self, path: &str, text: &str) -> Term {
        self.key.clear();
        self.key.extend([path, "\0", text]);
        if let Some(&term) = self.terms.get(self.key.as_str()) {
            return term;
        }
        let term = Term(self.postings.len());
        self.postings.push(Vec::new());
        self.terms.insert(self.key.as_str().into(), term);
        term
    }

    /// Documents must be added in order.
    pub fn add(&mut self, document: usize, term: Term) {
        if self.postings[term].last() != Some(&document) {
            self.postings[term].push(document);
        }
    }

    pub fn holders(&self, term: Term) -> &[usize] {
        &self.postings[term]
    }

    pub fn holds(&self, document: usize, term: Term) -> bool {
        self.postings[term].binary_search(&document).is_ok()
    }

    /// The documents that have all of `terms`, found lazily from the rarest.
    pub fn holders_of_all<'s>(&'s self, terms: &'s [Term]) -> impl Iterator<Item = usize> + 's {
        let rarest = terms.iter().map(|&term| self.holders(term)).min_by_key(|holders| holders.len());
        rarest
            .into_iter()
            .flatten()
            .copied()
            .filter(|&document| terms.iter().all(|&term| self.holds(document, term)))
    }
}
