// Times a change of address until the frame after the view's content is there.
require("./scene.cjs")(async ({ page, pair, see, pause }) => {
  await pair();
  for (const [name, address, selector] of [["conversation", "#/chat/large", ".answer"], ["trail", "#/timeline", ".record"], ["search of the trail with no match", "#/timeline?search=none", ".list-foot .empty"]]) {
    const times = [];
    for (let run = 0; run < 21; run++) {
      await page.evaluate(() => (location.hash = "#/approvals"));
      await see("Nothing is waiting");
      await pause(50);
      times.push(await page.evaluate(([address, selector]) => new Promise((resolve) => {
        const start = performance.now();
        new MutationObserver((_, observer) => {
          if (!document.querySelector(selector)) return;
          observer.disconnect();
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
        }).observe(document.body, { childList: true, subtree: true });
        location.hash = address;
      }), [address, selector]));
    }
    console.log(`${name}: ${times.sort((a, b) => a - b)[10].toFixed(0)} ms`);
  }
});
