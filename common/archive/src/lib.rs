//! Input listings, storage and the archive's files.
