// The site with tiny models in place of the real ones, which a software GPU could not keep up with.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { MANIFEST, streamOf } from "./support.mjs";

const fixture = (name) => readFileSync(new URL(`../fixtures/${name}`, import.meta.url));

function asset(name) {
  const bytes = fixture(name);
  return { path: `tiny/${name}`, bytes: bytes.length, sha256: createHash("sha256").update(bytes).digest("hex") };
}

const FILES = {
  image: { family: "res_net", weights: asset("tiny-resnet.safetensors") },
  text: {
    family: "encoder",
    config: asset("tiny-distilbert/config.json"),
    tokenizer: asset("tiny-tokenizer.json"),
    weights: asset("tiny-distilbert/model.safetensors"),
    adapter: asset("tiny-adapter.safetensors"),
  },
};

export const TINY_STREAMS = ["starter-images", "starter-comments"].map(streamOf).map((stream) => ({ ...stream, files: FILES[stream.modality] }));

/** For `host.tamper`. */
export function tinySite() {
  return (name) => {
    if (name === "streams.json") return JSON.stringify({ ...MANIFEST, streams: TINY_STREAMS });
    return name.startsWith("tiny/") ? fixture(name.slice("tiny/".length)) : undefined;
  };
}
