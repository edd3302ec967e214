//! Which classes are below which.

use crate::syntax::Expr;

/// One entry's mention of another: a class's of its parent, or a predicate's of one that it needs.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub to: usize,
    pub at: Expr<'a>,
}

/// Entries that lead to each other in a ring, and the link that closes it.
pub(super) struct Cycle<'a> {
    pub entries: Vec<usize>,
    pub at: Expr<'a>,
}

/// The entries, each after all that it links to.
pub(super) fn in_order<'a>(links: &[Vec<Link<'a>>]) -> Result<Vec<usize>, Cycle<'a>> {
    #[derive(Clone, Copy)]
    enum Visit {
        NotYet,
        /// It is at this place on the path.
        Open(usize),
        Done,
    }
    let (mut visits, mut order) = (vec![Visit::NotYet; links.len()], Vec::new());
    for start in 0..links.len() {
        let Visit::NotYet = visits[start] else { continue };
        visits[start] = Visit::Open(0);
        let mut path = vec![(start, links[start].iter())];
        while let Some((entry, unfollowed)) = path.last_mut() {
            let Some(&Link { to, at }) = unfollowed.next() else {
                visits[*entry] = Visit::Done;
                order.push(*entry);
                path.pop();
                continue;
            };
            match visits[to] {
                Visit::NotYet => {
                    visits[to] = Visit::Open(path.len());
                    path.push((to, links[to].iter()));
                }
                Visit::Open(place) => {
                    let entries = path[place..].iter().map(|(entry, _)| *entry).collect();
                    return Err(Cycle { entries, at });
                }
                Visit::Done => {}
            }
        }
    }
    Ok(order)
}

/// For each class, one bit for itself and for each class above it. So a test reads one bit.
#[derive(Debug, Default)]
pub(super) struct Hierarchy {
    rows: Vec<Box<[u64]>>,
}

impl Hierarchy {
    /// `order` has each class after its `parents`.
    pub fn new(parents: &[Vec<Link<'_>>], order: &[usize]) -> Self {
        let mut rows = vec![Box::<[u64]>::default(); parents.len()];
        for &class in order {
            let mut row = vec![0; parents.len().div_ceil(64)];
            row[class / 64] = 1 << (class % 64);
            for parent in &parents[class] {
                for (own, inherited) in row.iter_mut().zip(&rows[parent.to]) {
                    *own |= inherited;
                }
            }
            rows[class] = row.into();
        }
        Hierarchy { rows }
    }

    /// Whether `class` is `upper`, or is below it.
    pub fn is_within(&self, class: usize, upper: usize) -> bool {
        self.rows[class][upper / 64] & 1 << (upper % 64) != 0
    }

    pub fn weight(&self) -> usize {
        self.rows.iter().map(|row| size_of_val(row) + size_of_val(&**row)).sum()
    }
}
