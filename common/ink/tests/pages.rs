//! Synthetic pages, spoilt as archives spoil them.

use ductus_ink::{Finder, Ink, NoWriting};
use image::imageops::{self, FilterType};
use image::{GrayImage, Luma};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64;

fn find(page: &GrayImage) -> Result<Ink, NoWriting> {
    Finder::V2.find(page)
}

fn written() -> GrayImage {
    ductus_synth::page(3, 2, 1)
}

fn blank() -> GrayImage {
    GrayImage::from_pixel(900, 500, Luma([255]))
}

/// The page with each grey level changed by a function of its place and itself.
fn changed(page: &GrayImage, mut change: impl FnMut(f32, f32, f32) -> f32) -> GrayImage {
    GrayImage::from_fn(page.width(), page.height(), |x, y| {
        Luma([change(x as f32, y as f32, f32::from(page[(x, y)][0])) as u8])
    })
}

fn noisy(page: &GrayImage, deviation: f32) -> GrayImage {
    let mut random = Pcg64::seed_from_u64(5);
    let mut normal = || (0..3).map(|_| random.random_range(-1.0..1.0)).sum::<f32>();
    changed(page, |_, _, grey| 0.85 * grey + deviation * normal())
}

fn dusty(page: &GrayImage) -> GrayImage {
    let mut random = Pcg64::seed_from_u64(6);
    changed(page, |_, _, grey| if random.random_bool(0.005) { 0.0 } else { grey })
}

fn stained(page: &GrayImage) -> GrayImage {
    changed(page, |x, y, grey| {
        let stain = if (x - 400.0).hypot(y - 260.0) < 150.0 { 0.65 } else { 1.0 };
        grey * stain * (0.45 + x / 1700.0)
    })
}

fn ruled(page: &GrayImage) -> GrayImage {
    changed(page, |x, y, grey| {
        let on_rule = (y + 0.015 * x) % 47.0 < 1.5 || (x - 0.015 * y - 80.0).abs() < 1.0;
        if on_rule { grey.min(90.0) } else { grey }
    })
}

/// On a scanner's black bed that is larger than the page, above a ruler.
fn framed(page: &GrayImage) -> GrayImage {
    let mut bed = changed(&GrayImage::new(1300, 900), |x, y, _| {
        let tick = x % 12.0 < 2.0 && y < if x % 60.0 < 2.0 { 760.0 } else { 730.0 };
        if (700.0..820.0).contains(&y) && !tick { 235.0 } else { 12.0 }
    });
    imageops::overlay(&mut bed, page, 0, 0);
    bed
}

fn pale(page: &GrayImage) -> GrayImage {
    changed(page, |_, _, grey| 160.0 + 0.3 * grey)
}

fn inverted(page: &GrayImage) -> GrayImage {
    changed(page, |_, _, grey| 255.0 - grey)
}

fn spoilt(page: &GrayImage) -> Vec<(&'static str, GrayImage)> {
    vec![
        ("noisy", noisy(page, 8.0)),
        ("dusty", dusty(page)),
        ("stained", noisy(&stained(page), 2.0)),
        ("ruled", ruled(page)),
        ("framed", noisy(&framed(page), 2.0)),
        ("pale and framed", framed(&pale(page))),
        ("framed negative", inverted(&framed(page))),
    ]
}

/// The intersection of two inks over their union.
fn overlap(a: &Ink, b: &Ink) -> f32 {
    let [a, b] = [a, b].map(|ink| ink.render_window(1.0, [0, 0], [1300, 900]));
    let sum = |pick: fn(u8, u8) -> u8| {
        a.iter().zip(b.iter()).map(|(&a, &b)| u32::from(pick(a, b))).sum::<u32>()
    };
    sum(u8::min) as f32 / sum(u8::max) as f32
}

#[test]
fn the_ink_is_where_the_page_is_dark_and_the_contour_is_its_edge() {
    let page = written();
    let ink = find(&page).unwrap();
    let drawing = ink.render(1.0);
    let pairs = || page.iter().zip(drawing.iter());
    let wrong =
        pairs().filter(|&(&grey, &ink)| (grey < 90 && ink < 128) || (grey > 220 && ink > 128));
    assert!(100 * wrong.count() < page.iter().filter(|&&grey| grey < 90).count());

    let points = ink.contour(2000);
    assert!((1800..=2000).contains(&points.len()) && points.is_sorted_by(|a, b| a[1] <= b[1]));
    for [x, y] in points {
        let around = ink.render_window(4.0, [(4.0 * x) as i32 - 1, (4.0 * y) as i32 - 1], [2, 2]);
        assert!(around.contains(&0) && around.contains(&255), "{x}, {y} is not on an edge");
    }
}

#[test]
fn spoilt_pages_keep_their_ink_and_size() {
    let clean = find(&written()).unwrap();
    for (name, page) in spoilt(&written()) {
        let ink = find(&page).expect(name);
        let (overlap, growth) = (overlap(&clean, &ink), ink.size(0.4) / clean.size(0.4));
        assert!(overlap > 0.85 && (growth - 1.0).abs() < 0.12, "{name}: {overlap}, {growth}");
    }
}

#[test]
fn spoilt_blank_pages_have_no_writing() {
    let mottling = imageops::resize(
        &noisy(&GrayImage::from_pixel(90, 50, Luma([240])), 10.0),
        900,
        500,
        FilterType::CatmullRom,
    );
    let more =
        [("mottled", mottling), ("grainy", noisy(&blank(), 25.0)), ("empty", GrayImage::new(0, 0))];
    for (name, page) in spoilt(&blank()).into_iter().chain(more) {
        assert!(find(&page).is_err(), "{name}");
    }
}

#[test]
fn a_negative_has_exactly_the_same_ink() {
    let page = noisy(&written(), 4.0);
    let [positive, negative] = [&page, &inverted(&page)].map(|page| find(page).unwrap());
    assert!(negative.is_light_on_dark() && !positive.is_light_on_dark());
    assert!(positive.render(2.0) == negative.render(2.0));
}

#[test]
fn the_size_follows_the_resolution() {
    let page = written();
    let whole = find(&page).unwrap();
    for factor in [0.7, 1.5, 4.0] {
        let [width, height] = [900.0, 500.0].map(|side: f32| (side * factor) as u32);
        let ink = find(&imageops::resize(&page, width, height, FilterType::CatmullRom)).unwrap();
        let error = ink.letter_size() / (factor * whole.letter_size()) - 1.0;
        assert!(error.abs() < 0.06, "{factor}: {error}");
        // This one follows the pen, and thin, blurred strokes come out too wide.
        let error = ink.size(0.4) / (factor * whole.size(0.4)) - 1.0;
        assert!(error.abs() < 0.15, "{factor}: {error}");
    }
}

#[test]
fn a_few_lines_have_the_size_of_their_page() {
    let page = written();
    let crop = imageops::crop_imm(&page, 100, 30, 600, 170).to_image();
    assert!((find(&crop).unwrap().size(0.4) / find(&page).unwrap().size(0.4) - 1.0).abs() < 0.1);
}

#[test]
fn kept_marks_are_measured_and_judged_anew() {
    let small = written();
    let mut page = GrayImage::from_pixel(1350, 1250, Luma([255]));
    imageops::overlay(&mut page, &imageops::resize(&small, 1350, 750, FilterType::Triangle), 0, 0);
    imageops::overlay(&mut page, &small, 0, 750);
    let both = find(&page).unwrap();
    let marks = both.marks();
    let split = marks.split(|mark| marks.all()[mark].bounds[1] >= 750.0);
    let kept = split.kept.unwrap();
    assert_eq!(kept.area() + split.left_out.area(), both.area());
    assert!((kept.text_size() / find(&small).unwrap().text_size() - 1.0).abs() < 0.08);
    assert!(split.left_out.text_size() > 1.3 * kept.text_size());
    let smallest = marks.all().iter().map(|mark| mark.area).fold(f32::MAX, f32::min);
    assert!(marks.split(|mark| marks.all()[mark].area == smallest).kept.is_err());
}

/// The page rotated clockwise about its middle, on a white sheet of 1100 × 800 pixels.
fn rotated(page: &GrayImage, degrees: f32) -> GrayImage {
    let (sin, cos) = degrees.to_radians().sin_cos();
    GrayImage::from_fn(1100, 800, |x, y| {
        let [x, y] = [x as f32 - 550.0, y as f32 - 400.0];
        let source_x = cos * x + sin * y + page.width() as f32 / 2.0;
        let source_y = cos * y - sin * x + page.height() as f32 / 2.0;
        imageops::interpolate_bilinear(page, source_x, source_y).unwrap_or(Luma([255]))
    })
}

#[test]
fn skew_is_measured_whichever_way_the_lines_run_and_levelling_undoes_it() {
    let page = written();
    let own_skew = find(&rotated(&page, 5.0)).unwrap().skew() - 5.0;
    assert!(own_skew.abs() < 1.5, "{own_skew}");
    for degrees in [-16.0, -4.0, 9.0, 15.0] {
        let ink = find(&rotated(&page, degrees)).unwrap();
        for quarters in 0..4 {
            let skew = ink.turned(quarters).skew();
            assert!((skew - own_skew - degrees).abs() < 0.4, "{degrees}, {quarters}: {skew}");
        }
        let levelled = ink.levelled(ink.skew());
        assert_eq!(levelled.skew(), 0.0);
        // A ragged outline would be longer.
        let growth = levelled.contour_length() / ink.contour_length();
        assert!((0.95..1.03).contains(&growth), "{degrees}: {growth}");
    }
}

#[test]
fn a_word_is_too_short_to_show_a_skew() {
    let word = imageops::crop_imm(&written(), 30, 30, 150, 110).to_image();
    assert_eq!(find(&rotated(&word, 8.0)).unwrap().skew(), 0.0);
}

#[test]
fn pale_writing_is_found_beside_a_black_caption() {
    let faded = changed(&written(), |_, _, grey| 190.0 + 0.18 * grey);
    let mut page = GrayImage::from_pixel(900, 700, Luma([236]));
    imageops::overlay(&mut page, &faded, 0, 0);
    let black = changed(&ductus_synth::page(3, 5, 1), |_, _, grey| 0.925 * grey);
    imageops::overlay(&mut page, &*imageops::crop_imm(&black, 0, 0, 900, 130), 0, 570);
    let upper_part = |ink: Ink| ink.split_where(|[_, y]| y > 500.0).left_out;
    let alone = find(&faded).unwrap();
    assert!(overlap(&alone, &upper_part(find(&page).unwrap())) > 0.8);
    assert!(upper_part(Finder::V1.find(&page).unwrap()).area() < 0.1 * alone.area());
}

#[test]
fn a_dithered_scan_has_the_ink_of_its_grey_twin() {
    let mut page = changed(&written(), |_, _, grey| 20.0 + 0.85 * grey);
    imageops::dither(&mut page, &imageops::BiLevel);
    let overlap = overlap(&find(&written()).unwrap(), &find(&page).unwrap());
    assert!(overlap > 0.6, "{overlap}");
}

#[test]
fn a_textured_backdrop_is_no_ink() {
    let weave = noisy(&GrayImage::from_pixel(650, 450, Luma([130])), 35.0);
    let mut photograph = imageops::resize(&weave, 1300, 900, FilterType::Triangle);
    imageops::overlay(&mut photograph, &written(), 200, 200);
    let mut on_white = GrayImage::from_pixel(1300, 900, Luma([255]));
    imageops::overlay(&mut on_white, &written(), 200, 200);
    let overlap = overlap(&find(&on_white).unwrap(), &find(&photograph).unwrap());
    assert!(overlap > 0.85, "{overlap}");
}

#[test]
fn show_through_is_no_writing_but_ink_that_is_as_faint_is() {
    let back = imageops::blur(&imageops::flip_horizontal(&written()), 2.5);
    let shown_through = changed(&back, |_, _, grey| 180.0 + 0.22 * grey);
    assert_eq!(find(&shown_through).unwrap_err(), NoWriting::ShowThrough);
    assert!(find(&changed(&written(), |_, _, grey| 200.0 + 0.14 * grey)).is_ok());
}

#[test]
fn ruling_is_left_out_of_a_skewed_page() {
    let page = rotated(&ruled(&written()), 7.0);
    let overlap = overlap(&find(&rotated(&written(), 7.0)).unwrap(), &find(&page).unwrap());
    assert!(overlap > 0.8, "{overlap}");
    assert!(Finder::V2.left_out(&page).unwrap().ruling.area() > 5000.0);
}

#[test]
fn a_few_letters_are_writing_if_they_are_cut_out_but_not_on_a_whole_leaf() {
    let letters = imageops::crop_imm(&written(), 40, 35, 32, 36).to_image();
    assert!(find(&letters).is_ok());
    let mut leaf = blank();
    imageops::overlay(&mut leaf, &letters, 400, 200);
    assert_eq!(find(&leaf).err(), Some(NoWriting::Clutter));
}

#[test]
fn the_letter_size_follows_the_pen_less_than_the_text_size_does() {
    let page = imageops::resize(&written(), 1800, 1000, FilterType::CatmullRom);
    let ink = find(&page).unwrap();
    let broad = find(&inverted(&ink.widened(0.6 * ink.stroke_width()).render(1.0))).unwrap();
    let growth = broad.stroke_width() / ink.stroke_width();
    assert!((1.5..2.0).contains(&growth), "{growth}");
    let change = |size: fn(&Ink) -> f32| (size(&broad) / size(&ink) - 1.0).abs();
    let [of_letters, of_text] = [change(Ink::letter_size), change(Ink::text_size)];
    assert!(of_letters < of_text / 3.0, "{of_letters}, {of_text}");
}
