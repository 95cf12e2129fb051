//! The gRPC protocol between coordinator and workers.
