//! Comparing contenders in one run.

/// The median of each contender's results. They take turns, so that a slow spell of the
/// machine falls on all of them.
pub fn medians<const N: usize>(
    runs: usize,
    mut contenders: [&mut dyn FnMut() -> f64; N],
) -> [f64; N] {
    let mut results = [const { Vec::new() }; N];
    for _ in 0..runs {
        contenders.iter_mut().zip(&mut results).for_each(|(measure, own)| own.push(measure()));
    }
    results.map(|mut own| {
        own.sort_by(f64::total_cmp);
        own[own.len() / 2]
    })
}
