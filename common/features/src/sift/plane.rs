//! One layer of the scale space: the latest rows of an image, without its blank parts.
//!
//! Values are differences from the paper's grey, so blank paper is zero and stays zero under
//! blurring. A plane is a queue of strips, a strip is a row of blocks, and only blocks that hold
//! something are stored.

/// The columns of a block.
pub const COLUMNS: usize = 16;
/// The rows of a block, and so of a strip.
pub const ROWS: usize = 8;
/// The rows that a plane remembers.
pub const HELD_ROWS: usize = HELD * ROWS;
/// The mirrored pixels on each side of the image. A symmetric blur keeps them mirrored, so only
/// an octave's input needs any handling of borders. Plane coordinates include this margin.
pub const MARGIN: usize = 16;
/// A block is blank if it is this close to the paper, in grey levels. The faintest keypoint has a
/// contrast of 3.4.
pub const FAINT: f32 = 1.0 / 256.0;

/// The strips that a plane remembers: enough for the blurs' reach, a fit's drift and a descriptor's
/// radius. [`Plane::strip`] checks that in debug builds.
const HELD: usize = 16;

/// The unit of storage and of skipping. Each of its lines fills a cache line.
#[derive(Clone, Default)]
#[repr(align(64))]
pub struct Block(pub [[f32; COLUMNS]; ROWS]);

/// [`ROWS`] rows of a plane.
pub struct Strip {
    /// For each column of blocks, its place in `blocks`. Place 0 is the blank block.
    places: Vec<u16>,
    blocks: Vec<Block>,
    used: usize,
}

impl Strip {
    /// The block in this column, which is blank outside the strip.
    #[inline(always)]
    pub fn block(&self, column: usize) -> &Block {
        &self.blocks[self.places.get(column).map_or(0, |&place| usize::from(place))]
    }

    /// A number for each column of blocks, zero where the block is blank.
    #[inline(always)]
    pub fn places(&self) -> &[u16] {
        &self.places
    }

    /// Lets `fill` write the block of `column`, and keeps it if `fill` says that it is not blank.
    #[inline(always)]
    pub fn write(&mut self, column: usize, fill: impl FnOnce(&mut Block) -> bool) {
        if self.used == self.blocks.len() {
            self.blocks.push(Block::default());
        }
        let kept = fill(&mut self.blocks[self.used]);
        self.places[column] = if kept { self.used as u16 } else { 0 };
        self.used += usize::from(kept);
    }
}

impl Default for Strip {
    fn default() -> Self {
        Self { places: Vec::new(), blocks: vec![Block::default()], used: 1 }
    }
}

/// The latest strips of a layer. Those above the first are blank.
#[derive(Default)]
pub struct Plane {
    strips: [Strip; HELD],
    len: usize,
}

impl Plane {
    /// Starts on an image of this width, keeping the memory of the last.
    pub fn reset(&mut self, width: usize) {
        for strip in &mut self.strips {
            strip.places.clear();
            strip.places.resize((width + 2 * MARGIN).div_ceil(COLUMNS), 0);
        }
        self.len = 0;
    }

    /// How many strips have been added.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Adds a blank strip in place of the oldest.
    pub fn push(&mut self) -> &mut Strip {
        let strip = &mut self.strips[self.len % HELD];
        self.len += 1;
        strip.places.fill(0);
        strip.used = 1;
        strip
    }

    /// The strip with this number, which may have wrapped below zero.
    #[inline(always)]
    pub fn strip(&self, number: usize) -> &Strip {
        debug_assert!((1..=HELD).contains(&self.len.wrapping_sub(number)), "strip is not held");
        &self.strips[number % HELD]
    }

    /// Three pixels of a row, from `x` on.
    #[inline(always)]
    pub fn three_pixels(&self, x: usize, y: usize) -> [f32; 3] {
        let strip = self.strip(y / ROWS);
        let line = &strip.block(x / COLUMNS).0[y % ROWS];
        match line[x % COLUMNS..].first_chunk() {
            Some(&pixels) => pixels,
            // They reach into the next block.
            None => [x, x + 1, x + 2].map(|x| strip.block(x / COLUMNS).0[y % ROWS][x % COLUMNS]),
        }
    }
}
