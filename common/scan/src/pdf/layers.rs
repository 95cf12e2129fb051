//! Lays a page's images on each other.
//!
//! Scanners split a page into bands, or into a coarse background and sharp masks that colour is
//! painted through. The finest large image is the anchor: the page takes over its grid of pixels,
//! so that it is copied exactly, and only the other images are resampled.

use hayro_syntax::object::{Array, Stream};
use hayro_syntax::page::Page;
use image::GrayImage;
use image::metadata::Orientation;

use super::content::{Drawn, State, for_each_image};
use super::geometry::{Bounds, Matrix, UNIT_SQUARE, union};
use super::raster::Raster;
use crate::error::{Fault, Result};
use crate::samples::{blend, invert};
use crate::{Cost, MAX_PIXELS, Size, orientation};

/// An image that covers less than this share of the largest one's area is a logo or a stamp.
const LEAST_ANCHOR_SHARE: f64 = 0.05;
/// Writers round the page's box. An image that overhangs it by less than this share stays whole.
const OVERHANG: f64 = 0.01;
/// The most pixels that a page's images may take to decode and paint, all together. A small file
/// can draw one large image any number of times.
const MOST_WORK: u64 = 4 * MAX_PIXELS;

/// A page, and the grid of pixels that it will be painted on.
pub(super) struct Sheet<'a> {
    page: &'a Page<'a>,
    /// From the page as it is shown to the grid.
    to_grid: Matrix,
    orientation: Orientation,
    size: Size,
    scratch: u64,
}

impl<'a> Sheet<'a> {
    pub fn new(page: &'a Page<'a>) -> Result<Self> {
        let mut layers = Vec::new();
        for_each_image(page, |drawn| {
            let layer = Layer::new(&drawn)?;
            layers.push(Footprint { place: layer.place, cost: layer.cost()? });
            Ok(())
        })?;
        let anchor =
            anchor(&layers).ok_or_else(|| Fault::unsupported("no scanned image on the page"))?;
        let anchor_size = anchor.cost.size;

        // The grid is the anchor's, extended to all that the images cover and the page shows.
        let to_anchor = anchor
            .place
            .inverse()
            .then(Matrix::scale(anchor_size.width() as f64, anchor_size.height() as f64));
        let covered =
            union(layers.iter().map(|layer| layer.place.then(to_anchor).bounds(UNIT_SQUARE)));
        let (width, height) = page.render_dimensions();
        let [left, top, right, bottom] =
            crop(covered, to_anchor.bounds([0.0, 0.0, width.into(), height.into()]));
        let size = Size::new((right - left) as u64, (bottom - top) as u64)?;
        let to_grid = to_anchor.then(Matrix([1.0, 0.0, 0.0, 1.0, -left, -top]));

        let mut work = 0;
        for layer in &layers {
            let painted = size.pixels().min(layer.place.then(to_grid).area() as u64);
            work += layer.cost.size.pixels().max(painted);
        }
        if work > MOST_WORK {
            return Err(Fault::unsupported("this many images on a page"));
        }
        // The images are decoded one at a time.
        let scratch = layers.iter().map(|layer| layer.cost.scratch).max().unwrap_or(0);
        Ok(Self { page, to_grid, orientation: anchor.place.orientation(), size, scratch })
    }

    pub fn cost(&self) -> Cost {
        Cost { size: self.size, scratch: self.scratch }
    }

    pub fn paint(&self) -> Result<GrayImage> {
        let mut sheet = None;
        for_each_image(self.page, |drawn| {
            let layer = Layer::new(&drawn)?;
            layer.paint(&mut sheet, self.size, layer.place.then(self.to_grid).snapped())
        })?;
        Ok(orientation::upright(sheet.ok_or(Fault::CutOff)?, self.orientation))
    }
}

/// Where a layer lies and what it takes to decode, which the headers alone tell.
struct Footprint {
    place: Matrix,
    cost: Cost,
}

impl Footprint {
    /// Pixels for each unit of the page's area.
    fn density(&self) -> f64 {
        self.cost.size.pixels() as f64 / self.place.area()
    }
}

/// The finest of the large images.
fn anchor(layers: &[Footprint]) -> Option<&Footprint> {
    let largest = layers.iter().map(|layer| layer.place.area()).fold(0.0, f64::max);
    let large = layers.iter().filter(|layer| layer.place.area() >= LEAST_ANCHOR_SHARE * largest);
    large.max_by(|a, b| a.density().total_cmp(&b.density()))
}

/// The part of `covered` that is `shown`, in whole pixels.
fn crop(covered: Bounds, shown: Bounds) -> Bounds {
    std::array::from_fn(|side| {
        // Sides 0 and 1 are the left and the top, and 2 and 3 lie opposite them.
        let hidden =
            if side < 2 { shown[side] - covered[side] } else { covered[side] - shown[side] };
        let extent = covered[side % 2 + 2] - covered[side % 2];
        if hidden > OVERHANG * extent { shown[side] } else { covered[side] }.round()
    })
}

/// An image and the mask that it is painted through, both stretched over the same place.
struct Layer<'a> {
    /// From the unit square, with the image's first row at y = 0, to the page as it is shown.
    place: Matrix,
    state: State,
    /// None paints with the state's own grey.
    image: Option<Raster<'a>>,
    mask: Option<Raster<'a>>,
}

impl<'a> Layer<'a> {
    fn new(drawn: &Drawn<'a>) -> Result<Self> {
        let dict = drawn.image.dict();
        let own = Raster::new(drawn.image.clone(), drawn.colour_spaces)?;
        let mask: Option<Stream> = dict.get("SMask").or_else(|| dict.get("Mask"));
        let mask = mask.map(|stream| Raster::new(stream, drawn.colour_spaces)).transpose()?;
        // An array names a colour that is not painted. On a scan that is the white of the paper.
        let is_keyed = dict.get::<Array>("Mask").is_some();
        if mask.is_none() && !is_keyed && dict.get_ref("SMask").or(dict.get_ref("Mask")).is_some() {
            return Err(Fault::damaged("a mask is missing"));
        }
        let (image, mask) = if own.is_stencil { (None, Some(own)) } else { (Some(own), mask) };
        let darkens = drawn.state.darkens || is_keyed;
        // PDF puts an image's first row at y = 1.
        let place = Matrix([1.0, 0.0, 0.0, -1.0, 0.0, 1.0]).then(drawn.state.matrix);
        Ok(Self { place, state: State { darkens, ..drawn.state }, image, mask })
    }

    /// The size of the finer of the image and its mask, and the memory for both.
    fn cost(&self) -> Result<Cost> {
        let costs: Vec<_> =
            self.image.iter().chain(&self.mask).map(Raster::cost).collect::<Result<_>>()?;
        let size = costs
            .iter()
            .map(|cost| cost.size)
            .max_by_key(|size| size.pixels())
            .ok_or(Fault::CutOff)?;
        Ok(Cost { size, scratch: costs.iter().map(|cost| cost.size.pixels() + cost.scratch).sum() })
    }

    /// Paints onto a sheet of `size`, which is made white if this is the first layer.
    fn paint(&self, sheet: &mut Option<GrayImage>, size: Size, place: Matrix) -> Result<()> {
        let image = self.image.as_ref().map(Raster::decode).transpose()?;
        let is_plain = self.mask.is_none() && self.state.opacity == 255 && !self.state.darkens;
        // A page that is one scan needs no painting: the decoded image becomes the sheet.
        if is_plain && image.as_ref().is_some_and(|image| fills_sheet(image, size, place)) {
            *sheet = image;
            return Ok(());
        }
        let mask = self.mask.as_ref().map(coverage).transpose()?;
        let sheet = sheet.get_or_insert_with(|| {
            let mut white = size.canvas();
            white.fill(255);
            white
        });

        let [left, top, right, bottom] = place.bounds(UNIT_SQUARE).map(|edge| edge as usize);
        let to_unit = place.inverse();
        for (y, row) in sheet.chunks_exact_mut(size.width()).enumerate().take(bottom).skip(top) {
            for (x, pixel) in row.iter_mut().enumerate().take(right).skip(left) {
                // Under a turned image, the corners of its box are not covered.
                let point = to_unit.apply([x as f64 + 0.5, y as f64 + 0.5]);
                if !point.iter().all(|value| (0.0..1.0).contains(value)) {
                    continue;
                }
                let opacity = mask.as_ref().map_or(255, |mask| sample(mask, point));
                if opacity > 0 {
                    let grey = image.as_ref().map_or(self.state.fill, |image| sample(image, point));
                    let grey = if self.state.darkens { grey.min(*pixel) } else { grey };
                    *pixel = blend(grey, *pixel, blend(opacity, 0, self.state.opacity));
                }
            }
        }
        Ok(())
    }
}

/// Whether each pixel of an image at this `place` is one pixel of a sheet of this `size`.
fn fills_sheet(image: &GrayImage, size: Size, place: Matrix) -> bool {
    image.width() as usize == size.width()
        && image.height() as usize == size.height()
        && place.0 == Matrix::scale(image.width().into(), image.height().into()).0
}

/// How much paint a mask lets through.
fn coverage(mask: &Raster) -> Result<GrayImage> {
    let mut coverage = mask.decode()?;
    if mask.is_stencil {
        invert(&mut coverage);
    }
    Ok(coverage)
}

/// Interpolates an image stretched over the unit square. At a pixel's centre this is that pixel.
#[inline(always)]
fn sample(image: &GrayImage, [u, v]: [f64; 2]) -> u8 {
    let (left, right, across) = two_nearest(u, image.width());
    let (top, bottom, down) = two_nearest(v, image.height());
    if across | down == 0 {
        return pixel(image, left, top) as u8;
    }
    let upper = pixel(image, left, top) * (256 - across) + pixel(image, right, top) * across;
    let lower = pixel(image, left, bottom) * (256 - across) + pixel(image, right, bottom) * across;
    ((upper * (256 - down) + lower * down + (1 << 15)) >> 16) as u8
}

/// The two pixels, of `count` along an axis, that are nearest to a place from 0 to 1, and the
/// second one's weight out of 256.
#[inline(always)]
fn two_nearest(unit: f64, count: u32) -> (usize, usize, u32) {
    let place = ((unit * f64::from(count) - 0.5) * 256.0 + 0.5) as u32;
    let first = place >> 8;
    let second = (count - 1).min(first + 1);
    (first as usize, second as usize, place & 255)
}

#[inline(always)]
fn pixel(image: &GrayImage, x: usize, y: usize) -> u32 {
    image.as_raw()[y * image.width() as usize + x].into()
}
