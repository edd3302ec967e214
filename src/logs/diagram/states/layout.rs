//! Places the boxes of a graph in rows, so that none overlaps and few lines cross.
//!
//! An arrow's label is a box too, in a row between those of its states. In any other row that it
//! passes, an arrow has an empty box. So no line runs through a text.

/// How often the rows are sorted and straightened, in each direction.
const SWEEPS: usize = 12;
/// The least space between boxes, in pixels.
const GAP: f64 = 18.0;
const ROW_GAP: f64 = 34.0;

#[derive(Clone, Debug, Default)]
pub(super) struct Cell {
    pub row: usize,
    pub width: f64,
    pub height: f64,
    /// Room that is kept free on its right.
    pub aside: f64,
    /// Its centre.
    pub x: f64,
    pub y: f64,
    above: Vec<usize>,
    below: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Layout {
    pub cells: Vec<Cell>,
    /// The cells of each row, from left to right.
    rows: Vec<Vec<usize>>,
    pub row_heights: Vec<f64>,
}

impl Layout {
    pub fn add(&mut self, row: usize, (width, height): (f64, f64)) -> usize {
        if self.rows.len() <= row {
            self.rows.resize(row + 1, Vec::new());
        }
        self.rows[row].push(self.cells.len());
        self.cells.push(Cell { row, width, height, ..Cell::default() });
        self.cells.len() - 1
    }

    /// Joins two cells of neighbouring rows.
    pub fn join(&mut self, a: usize, b: usize) {
        let (upper, lower) = if self.cells[a].row < self.cells[b].row { (a, b) } else { (b, a) };
        self.cells[upper].below.push(lower);
        self.cells[lower].above.push(upper);
    }

    /// Gives each cell its place, and returns the width and height of the whole.
    pub fn arrange(&mut self) -> (f64, f64) {
        self.sort_rows();
        self.straighten();
        let mut places = vec![0; self.cells.len()];
        for (place, cell) in self.rows.iter().flat_map(|row| row.iter().enumerate()) {
            places[*cell] = place;
        }
        // A line that has moved may have made room for another.
        let lines = self.lines();
        for line in lines.iter().cycle().take(3 * lines.len()) {
            self.line_up(line, &places);
        }
        let left = self.cells.iter().map(|it| it.x - it.width / 2.0).fold(f64::MAX, f64::min);
        let (mut width, mut top) = (0.0_f64, 0.0);
        for row in &self.rows {
            let height = row.iter().map(|cell| self.cells[*cell].height).fold(0.0, f64::max);
            for cell in row {
                let cell = &mut self.cells[*cell];
                (cell.x, cell.y) = (cell.x - left, top + height / 2.0);
                width = width.max(cell.x + cell.width / 2.0 + cell.aside);
            }
            self.row_heights.push(height);
            top += height + ROW_GAP;
        }
        (width, top - ROW_GAP)
    }

    /// Lines up as many of a line's empty cells as their neighbours allow, so that it bends seldom.
    fn line_up(&mut self, mut line: &[usize], places: &[usize]) {
        while let Some(&first) = line.first() {
            let (mut left, mut right, mut count) = (f64::MIN, f64::MAX, 0);
            for &cell in line {
                let (row, place) = (&self.rows[self.cells[cell].row], places[cell]);
                let before = place.checked_sub(1).map(|place| &self.cells[row[place]]);
                let after = row.get(place + 1).map(|cell| &self.cells[*cell]);
                let least =
                    before.map_or(left, |it| left.max(it.x + it.width / 2.0 + it.aside + GAP));
                let most = after.map_or(right, |it| right.min(it.x - it.width / 2.0 - GAP));
                if least > most && count > 0 {
                    break;
                }
                (left, right, count) = (least, most, count + 1);
            }
            let x = self.cells[self.cells[first].above[0]].x.max(left).min(right);
            for &cell in &line[..count] {
                self.cells[cell].x = x;
            }
            line = &line[count..];
        }
    }

    /// Each chain of empty cells, from the top down.
    fn lines(&self) -> Vec<Vec<usize>> {
        let is_empty = |cell: usize| self.cells[cell].width == 0.0;
        let tops =
            (0..self.cells.len()).filter(|it| is_empty(*it) && !is_empty(self.cells[*it].above[0]));
        let next = |cell: &usize| Some(self.cells[*cell].below[0]).filter(|it| is_empty(*it));
        tops.map(|top| std::iter::successors(Some(top), next).collect()).collect()
    }

    /// The mean `x` of a cell's neighbours above, below or both, or else its own.
    fn pull(&self, cell: usize, from_above: bool, from_below: bool) -> f64 {
        let cell = &self.cells[cell];
        let above = if from_above { &cell.above[..] } else { &[] };
        let below = if from_below { &cell.below[..] } else { &[] };
        match above.len() + below.len() {
            0 => cell.x,
            count => {
                above.iter().chain(below).map(|it| self.cells[*it].x).sum::<f64>() / count as f64
            }
        }
    }

    /// The rows in the order of a sweep, downwards or upwards.
    fn sweep(&self, is_down: bool) -> Vec<usize> {
        let rows = 0..self.rows.len();
        if is_down { rows.collect() } else { rows.rev().collect() }
    }

    /// Sorts each row by where its neighbours are, and keeps the order with the fewest crossings.
    fn sort_rows(&mut self) {
        let mut best = (usize::MAX, Vec::new());
        for (sweep, is_down) in [true, false].repeat(SWEEPS).into_iter().enumerate() {
            for row in self.sweep(is_down) {
                // Cells that are pulled alike change places now and then, which may undo a crossing.
                if sweep % 3 == 2 {
                    self.rows[row].reverse();
                }
                let pulled = |cell: &usize| (self.pull(*cell, is_down, !is_down), *cell);
                let mut order: Vec<_> = self.rows[row].iter().map(pulled).collect();
                order.sort_by(|a, b| a.0.total_cmp(&b.0));
                self.rows[row] = order.iter().map(|(_, cell)| *cell).collect();
                for (place, cell) in self.rows[row].iter().enumerate() {
                    self.cells[*cell].x = place as f64 - order.len() as f64 / 2.0;
                }
            }
            let crossings = self.crossings();
            if crossings < best.0 {
                best = (crossings, self.rows.clone());
            }
        }
        self.rows = best.1;
    }

    fn crossings(&self) -> usize {
        let mut count = 0;
        for row in &self.rows {
            // Where the lines of the cells on the left arrive, in order.
            let mut ends: Vec<f64> = Vec::new();
            for cell in row {
                let own = || self.cells[*cell].below.iter().map(|it| self.cells[*it].x);
                count += own()
                    .map(|x| ends.len() - ends.partition_point(|end| *end <= x))
                    .sum::<usize>();
                for x in own() {
                    ends.insert(ends.partition_point(|end| *end <= x), x);
                }
            }
        }
        count
    }

    /// Moves each cell towards its neighbours, in the order that the rows have.
    fn straighten(&mut self) {
        for (sweep, is_down) in [true, false].repeat(SWEEPS).into_iter().enumerate() {
            for row in self.sweep(is_down) {
                let wanted = self.rows[row].iter().map(|cell| self.pull(*cell, true, sweep > 0));
                self.place_row(row, &wanted.collect::<Vec<_>>());
            }
        }
    }

    /// Puts a row's cells as near to `wanted` as their widths allow. Cells that would overlap form
    /// a block, which goes to the mean of what they want.
    fn place_row(&mut self, row: usize, wanted: &[f64]) {
        let mut offsets = Vec::new();
        let mut used = 0.0;
        // For each block, the shift that it wants, and its number of cells.
        let mut blocks: Vec<(f64, usize)> = Vec::new();
        for (cell, wanted) in self.rows[row].iter().zip(wanted) {
            let cell = &self.cells[*cell];
            let offset = used + cell.width / 2.0;
            offsets.push(offset);
            used += cell.width + cell.aside + GAP;
            let (mut shift, mut count) = (wanted - offset, 1);
            while let Some((other, more)) = blocks.pop_if(|block| block.0 > shift) {
                shift = (shift * count as f64 + other * more as f64) / (count + more) as f64;
                count += more;
            }
            blocks.push((shift, count));
        }
        let shifts =
            blocks.into_iter().flat_map(|(shift, count)| std::iter::repeat_n(shift, count));
        for ((cell, offset), shift) in self.rows[row].iter().zip(offsets).zip(shifts) {
            self.cells[*cell].x = offset + shift;
        }
    }
}
