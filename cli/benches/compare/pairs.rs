//! Comparing two contenders on a machine whose speed wanders.

/// Runs the two back to back, again and again. A slow spell then falls on both halves of a
/// pair, so the median of the pairs' ratios is steadier than a ratio of medians.
pub fn typical(runs: usize, mut contenders: [&mut dyn FnMut() -> f64; 2]) -> [f64; 2] {
    with_median_ratio((0..runs).map(|_| contenders.each_mut().map(|measure| measure())).collect())
}

pub fn with_median_ratio(pairs: Vec<[f64; 2]>) -> [f64; 2] {
    with_median_ratio_of(pairs, |figure| figure)
}

pub fn with_median_ratio_of<T: Copy>(mut pairs: Vec<[T; 2]>, figure: fn(T) -> f64) -> [T; 2] {
    let ratio = |pair: &[T; 2]| figure(pair[0]) / figure(pair[1]);
    pairs.sort_by(|left, right| ratio(left).total_cmp(&ratio(right)));
    pairs[pairs.len() / 2]
}
