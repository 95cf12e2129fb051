//! Lays ink along a stroke.

use std::ops::Range;

use image::GrayImage;
use rand::RngExt;
use rand_pcg::Pcg64;

pub(crate) type Point = [f32; 2];

/// A pen whose line is broadest across its nib and finest along it.
pub(crate) struct Pen {
    radius: f32,
    /// The share of the radius that depends on direction.
    contrast: f32,
    /// A unit vector along the nib's edge.
    nib: Point,
    grey: f32,
}

impl Pen {
    pub fn new(rng: &mut Pcg64) -> Self {
        let rise: f32 = rng.random_range(0.0..0.9);
        Self {
            radius: rng.random_range(1.15..1.75),
            contrast: rng.random_range(0.0..0.35),
            nib: [(1.0 - rise * rise).sqrt(), -rise],
            grey: rng.random_range(15.0..60.0),
        }
    }

    pub fn draw(&self, sheet: &mut GrayImage, stroke: &[Point]) {
        stroke.windows(2).for_each(|ends| self.draw_segment(sheet, ends[0], ends[1]));
    }

    /// A pixel's share of ink falls from all to none over one pixel, around the line's edge.
    fn draw_segment(&self, sheet: &mut GrayImage, from: Point, to: Point) {
        let [dx, dy] = [to[0] - from[0], to[1] - from[1]];
        let length_squared = (dx * dx + dy * dy).max(f32::EPSILON);
        // The sine of the angle between the segment and the nib.
        let across = (dx * self.nib[1] - dy * self.nib[0]).abs() / length_squared.sqrt();
        let reach = self.radius * (1.0 - self.contrast * (1.0 - across)) + 0.5;
        for y in pixels_within(reach, from[1], to[1], sheet.height()) {
            for x in pixels_within(reach, from[0], to[0], sheet.width()) {
                let [px, py] = [x as f32 - from[0], y as f32 - from[1]];
                // The segment's nearest point lies t of the way along it, and e away from the pixel.
                let t = ((px * dx + py * dy) / length_squared).clamp(0.0, 1.0);
                let [ex, ey] = [px - t * dx, py - t * dy];
                let share = (reach - (ex * ex + ey * ey).sqrt()).clamp(0.0, 1.0);
                let pixel = &mut sheet.get_pixel_mut(x, y).0[0];
                // The darker value stays, so that segments leave no blots where they overlap.
                *pixel = (*pixel).min((255.0 - share * (255.0 - self.grey)) as u8);
            }
        }
    }
}

/// Along one axis of `size` pixels, those within `reach` of the stretch between `from` and `to`.
fn pixels_within(reach: f32, from: f32, to: f32, size: u32) -> Range<u32> {
    let low = from.min(to) - reach;
    let high = from.max(to) + reach;
    (low + 1.0) as u32..size.min((high + 1.0) as u32)
}
