//! Aligns rows, and fits them to the terminal. What goes to a file or a pipe is never cut.

use console::{Alignment, Style, Term, measure_text_width, pad_str};

use super::text::inert;

const GAP: &str = "  ";
/// No column is cut below this.
const NARROWEST: usize = 9;

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(self, style: Style) -> Self {
        Self { style, ..self }
    }

    /// A cut leaves out the middle, since names often differ only at their ends.
    fn within(&self, width: usize) -> String {
        let letters: Vec<char> = self.text.chars().collect();
        let text = if measure_text_width(&self.text) <= width || letters.len() <= width {
            self.text.clone()
        } else {
            let (head, tail) = (&letters[..(width - 1) / 2], &letters[letters.len() - width / 2..]);
            head.iter().chain(&['…']).chain(tail).collect()
        };
        pad_str(&self.style.apply_to(text).to_string(), width, Alignment::Left, None).into()
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: inert(text.as_ref()), style: Style::new() }
    }
}

/// How a column gives way when the terminal is too narrow.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Give {
    Never,
    /// It is left out, the rightmost first.
    Hide,
    /// If that is not enough, the widest of these is cut.
    Cut,
}

pub struct Table<const N: usize> {
    give: [Give; N],
    /// They grow to fit each row.
    widths: [usize; N],
    room: usize,
}

impl<const N: usize> Table<N> {
    pub fn new(give: [Give; N]) -> Self {
        let room = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
        Self { give, widths: [0; N], room }
    }

    /// For a table that is printed a line at a time.
    pub fn reserving(self, widths: [usize; N]) -> Self {
        Self { widths, ..self }
    }

    pub fn make_room_for(&mut self, row: &[Cell; N]) {
        self.widths.iter_mut().zip(row).for_each(|(width, cell)| *width = measure_text_width(&cell.text).max(*width));
    }

    /// `None` for a column that is left out.
    fn fitted_widths(&self) -> [Option<usize>; N] {
        let mut widths = self.widths.map(Some);
        while widths.iter().flatten().map(|width| width + GAP.len()).sum::<usize>() - GAP.len() > self.room {
            let that = |give: Give| (0..N).filter(move |column| self.give[*column] == give);
            if let Some(column) = that(Give::Hide).rfind(|column| widths[*column].is_some()) {
                widths[column] = None;
            } else if let Some(column) =
                that(Give::Cut).filter(|column| widths[*column] > Some(NARROWEST)).max_by_key(|column| widths[*column])
            {
                widths[column] = widths[column].map(|width| width - 1);
            } else {
                break;
            }
        }
        widths
    }

    pub fn line(&mut self, row: &[Cell; N]) -> String {
        self.make_room_for(row);
        let cells = row.iter().zip(self.fitted_widths()).filter_map(|(cell, width)| Some(cell.within(width?)));
        cells.collect::<Vec<_>>().join(GAP).trim_end().into()
    }

    pub fn lines(mut self, rows: impl IntoIterator<Item = [Cell; N]>) -> String {
        let rows = Vec::from_iter(rows);
        rows.iter().for_each(|row| self.make_room_for(row));
        rows.iter().map(|row| self.line(row)).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_are_first_left_out_and_then_cut_in_the_middle() {
        let within = |room: usize| {
            let table = Table { room, ..Table::new([Give::Cut, Give::Hide, Give::Never]) };
            table.lines([["daily-report-0131", "id", "DONE"], ["a\nb", "id", ""]].map(|row| row.map(Cell::from)))
        };
        assert_eq!(within(27), "daily-report-0131  id  DONE\na\\nb               id");
        assert_eq!(within(26), "daily-report-0131  DONE\na\\nb");
        assert_eq!(within(17), "daily…-0131  DONE\na\\nb");
        assert_eq!(within(1), "dail…0131  DONE\na\\nb");
    }
}
