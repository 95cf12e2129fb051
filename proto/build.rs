//! Generates the gRPC code with protox, so that no protoc is needed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=schema");
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".ductus.v1.ModelPiece.bytes")
        .type_attribute("JobStatus", "#[derive(serde::Serialize, serde::Deserialize)]")
        .type_attribute("WorkerStatus", "#[derive(serde::Serialize, serde::Deserialize)]")
        .compile_fds(protox::compile(["ductus.proto"], ["schema"])?)?;
    Ok(())
}
