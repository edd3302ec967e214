//! Comparing two contenders on a machine whose speed wanders.

/// Runs the two back to back, again and again. A slow spell then falls on both halves of a
/// pair, so the median of the pairs' ratios is steadier than a ratio of medians.
pub fn typical(runs: usize, mut contenders: [&mut dyn FnMut() -> f64; 2]) -> [f64; 2] {
    with_median_ratio((0..runs).map(|_| contenders.each_mut().map(|measure| measure())).collect())
}

pub fn with_median_ratio(mut pairs: Vec<[f64; 2]>) -> [f64; 2] {
    pairs.sort_by(|left, right| (left[0] / left[1]).total_cmp(&(right[0] / right[1])));
    pairs[pairs.len() / 2]
}
