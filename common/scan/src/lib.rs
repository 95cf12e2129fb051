//! Turns the bytes of a scan into upright grey pages.
