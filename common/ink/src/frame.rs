//! Where turned or levelled ink lies on its scan.

use image::GrayImage;

/// A rotation about the origin, followed by a shift.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Motion {
    /// The cosine and sine of the angle, which is clockwise on the screen.
    pub cos: f64,
    pub sin: f64,
    pub shift: [f64; 2],
}

impl Motion {
    const NONE: Self = Self { cos: 1.0, sin: 0.0, shift: [0.0; 2] };

    pub fn apply(self, [x, y]: [f64; 2]) -> [f64; 2] {
        [self.cos * x - self.sin * y + self.shift[0], self.sin * x + self.cos * y + self.shift[1]]
    }

    pub fn inverse(self) -> Self {
        let rotation = Self { cos: self.cos, sin: -self.sin, shift: [0.0; 2] };
        Self { shift: rotation.apply(self.shift.map(|length| -length)), ..rotation }
    }

    fn followed_by(self, next: Self) -> Self {
        Self {
            cos: self.cos * next.cos - self.sin * next.sin,
            sin: self.sin * next.cos + self.cos * next.sin,
            shift: next.apply(self.shift),
        }
    }
}

/// The rectangle in which ink's positions are given. Its pixels are as large as the scan's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Frame {
    pub dimensions: (u32, u32),
    /// Takes a point of the scan to its place in the frame.
    pub from_scan: Motion,
}

impl Frame {
    /// The frame of the scan itself.
    pub fn of(page: &GrayImage) -> Self {
        Self { dimensions: page.dimensions(), from_scan: Motion::NONE }
    }

    /// The frame of these `dimensions` into which a `motion` takes this one's points.
    pub fn moved(self, motion: Motion, dimensions: (u32, u32)) -> Self {
        Self { dimensions, from_scan: self.from_scan.followed_by(motion) }
    }
}
