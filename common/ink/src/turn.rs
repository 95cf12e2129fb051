//! Turns ink by quarters, without changing a pixel.

use crate::Ink;
use crate::frame::Motion;

impl Ink {
    /// The same ink, turned clockwise by this many right angles.
    pub fn turned(&self, quarters_clockwise: u8) -> Self {
        // The runs of a shrunk page may end a little before the page does.
        let width = f64::from(self.step) * self.columns.lines() as f64;
        let height = f64::from(self.step) * self.rows.lines() as f64;
        let (rows, columns, motion) = match quarters_clockwise % 4 {
            0 => return self.clone(),
            1 => (
                self.columns.mirrored(),
                self.rows.with_lines_reversed(),
                Motion { cos: 0.0, sin: 1.0, shift: [height, 0.0] },
            ),
            2 => (
                self.rows.mirrored().with_lines_reversed(),
                self.columns.mirrored().with_lines_reversed(),
                Motion { cos: -1.0, sin: 0.0, shift: [width, height] },
            ),
            _ => (
                self.columns.with_lines_reversed(),
                self.rows.mirrored(),
                Motion { cos: 0.0, sin: -1.0, shift: [0.0, width] },
            ),
        };
        let (across, down) = self.dimensions();
        let dimensions = if quarters_clockwise % 2 == 1 { (down, across) } else { (across, down) };
        Self { rows, columns, frame: self.frame.moved(motion, dimensions), ..*self }
    }
}
