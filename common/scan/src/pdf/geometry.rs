//! Affine maps and boxes.

use image::metadata::Orientation;

/// `[a, b, c, d, e, f]` takes (x, y) to (a x + c y + e, b x + d y + f), as in PDF.
#[derive(Clone, Copy)]
pub(super) struct Matrix(pub [f64; 6]);

/// The least x and y of a box, then the greatest.
pub(super) type Bounds = [f64; 4];

pub(super) const UNIT_SQUARE: Bounds = [0.0, 0.0, 1.0, 1.0];

impl Matrix {
    pub fn scale(x: f64, y: f64) -> Self {
        Self([x, 0.0, 0.0, y, 0.0, 0.0])
    }

    pub fn apply(self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [a, b, c, d, e, f] = self.0;
        [a * x + c * y + e, b * x + d * y + f]
    }

    /// This map, followed by `next`.
    pub fn then(self, next: Self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        let [p, q, r, s, ..] = next.0;
        let [e, f] = next.apply([e, f]);
        Self([a * p + b * r, a * q + b * s, c * p + d * r, c * q + d * s, e, f])
    }

    /// The area of the unit square's image.
    pub fn area(self) -> f64 {
        self.determinant().abs()
    }

    fn determinant(self) -> f64 {
        self.0[0] * self.0[3] - self.0[1] * self.0[2]
    }

    pub fn inverse(self) -> Self {
        let [a, b, c, d, e, f] = self.0;
        Self([d, -b, -c, a, c * f - d * e, b * e - a * f].map(|value| value / self.determinant()))
    }

    /// The box around a box's image.
    pub fn bounds(self, [left, top, right, bottom]: Bounds) -> Bounds {
        let corners = [[left, top], [right, top], [left, bottom], [right, bottom]]
            .map(|corner| self.apply(corner));
        union(corners.into_iter().map(|[x, y]| [x, y, x, y]))
    }

    /// Moves the unit square's corners to whole numbers.
    pub fn snapped(self) -> Self {
        let [[e, f], across, down] =
            [[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]].map(|corner| self.apply(corner).map(f64::round));
        Self([across[0] - e, across[1] - f, down[0] - e, down[1] - f, e, f])
    }

    /// The nearest of the eight ways to turn and mirror an image, with y downwards on both sides.
    pub fn orientation(self) -> Orientation {
        let [a, b, c, d, ..] = self.0;
        let transposes = (b * c).abs() > (a * d).abs();
        let (rightwards, downwards) = if transposes { (c, b) } else { (a, d) };
        match (transposes, rightwards > 0.0, downwards > 0.0) {
            (false, true, true) => Orientation::NoTransforms,
            (false, false, true) => Orientation::FlipHorizontal,
            (false, true, false) => Orientation::FlipVertical,
            (false, false, false) => Orientation::Rotate180,
            (true, true, true) => Orientation::Rotate90FlipH,
            (true, false, true) => Orientation::Rotate90,
            (true, true, false) => Orientation::Rotate270,
            (true, false, false) => Orientation::Rotate270FlipH,
        }
    }
}

pub(super) fn union(boxes: impl Iterator<Item = Bounds>) -> Bounds {
    let nothing = [f64::MAX, f64::MAX, f64::MIN, f64::MIN];
    boxes.fold(nothing, |a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])
}
