// Started by record_spans.py, with the mock's URL. Prints the spans as OTLP's JSON.
import { createOpenAI } from "@ai-sdk/openai";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const exporter = new InMemorySpanExporter();
const provider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
const common = {
  model: createOpenAI({ baseURL: process.argv[1], apiKey: "none" }).chat("m"),
  system: "Be brief.",
  experimental_telemetry: { isEnabled: true, tracer: provider.getTracer("ai") },
};
const weather = tool({
  description: "Today's weather.",
  inputSchema: z.object({ town: z.string() }),
  execute: async ({ town }) => (town === "Oslo" ? "Sleet" : "Sun"),
});

await generateText({ ...common, prompt: "Are you open?" });
await generateText({ ...common, prompt: "Oslo or Rome?", tools: { weather }, stopWhen: stepCountIs(2) });
await provider.forceFlush();
console.log(Buffer.from(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans())).toString());
