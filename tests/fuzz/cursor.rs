#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| sparkgate_server::fuzz::cursor(text));
