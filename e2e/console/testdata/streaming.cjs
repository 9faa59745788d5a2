// Streams replies in pieces of about 1 kB, 10 ms apart, and reports the processor time of the page's main thread.
require("./scene.cjs")(async ({ page, context, model, pair, say, see, open, pause }) => {
  await pair();
  const tools = await context.newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  const busy = async () => (await tools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const line = "Some **bold** words, some `code`, and enough plain ones to make a line of the usual length for prose.\n";
  for (const [shape, start, piece] of [["paragraphs", "", `${line.repeat(5)}\n`.repeat(2)], ["one block of code", "```\n", line.repeat(10)]]) {
    for (const size of [250e3, 1e6]) {
      await open("New conversation");
      await see("What shall we do?");
      await say("Write");
      const reply = await model.next(), before = await busy();
      reply.write(start);
      for (let written = 0; written < size; written += piece.length) {
        reply.write(piece);
        await pause(10);
      }
      reply.end("");
      await page.locator(".answer").waitFor();
      console.log(`${shape}, ${size / 1e3} kB: ${((await busy()) - before).toFixed(1)} s`);
    }
  }
});
