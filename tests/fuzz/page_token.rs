#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| sparkgate_server::fuzz::page_token(text));
