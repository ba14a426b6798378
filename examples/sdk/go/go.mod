module example

go 1.23

require sparkgate.local/sdk/go v0.0.0

replace sparkgate.local/sdk/go => ../../../target/sdk/go
