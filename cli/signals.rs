//! Ctrl-C and SIGTERM. The library leaves signals to the program that calls it.

use std::io;

use ductus::CancellationToken;

/// A token that either signal cancels from now on, in place of ending the process.
pub fn stop_token() -> io::Result<CancellationToken> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let signal = {
        let _context = runtime.enter();
        next_signal()?
    };
    let stop = CancellationToken::new();
    let to_cancel = stop.clone();
    std::thread::Builder::new().spawn(move || {
        runtime.block_on(signal);
        to_cancel.cancel();
    })?;
    Ok(stop)
}

#[cfg(unix)]
fn next_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn next_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
