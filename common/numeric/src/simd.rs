//! The choice of instruction set, made once, at run time.

use std::sync::LazyLock;

use fearless_simd::{Level, prelude::*};

/// The level that every kernel dispatches on: the widest that this processor has.
///
/// `DUCTUS_SIMD=avx2` (or another name from [`available_levels`]) picks a narrower one, so that
/// a cluster of mixed processors can be made to compute alike.
pub fn level() -> Level {
    static LEVEL: LazyLock<Level> = LazyLock::new(|| {
        let wanted = std::env::var("DUCTUS_SIMD").unwrap_or_default();
        available_levels()
            .into_iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(&wanted))
            .map_or_else(Level::new, |(_, level)| level)
    });
    *LEVEL
}

/// Whether the registers hold 32 vectors of 16 floats, as AVX-512's do, and so larger tiles.
#[inline(always)]
pub fn has_many_registers<S: Simd>() -> bool {
    S::f32s::LEN == 16
}

/// Every level that this processor can run, by name, widest first.
pub fn available_levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        ("avx512", best.as_avx512().map(Level::Avx512)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(target_arch = "aarch64")]
    let levels = [("neon", Some(best))];
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let levels = [("portable", Some(best))];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}
