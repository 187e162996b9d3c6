import { getHomePath } from "./shinkai-local-support.ts";

type Order = { region: string; total: number };

export async function run(config: { currency: string }, inputs: { orders: string; report: string }) {
  const home = await getHomePath();
  const orders: Order[] = JSON.parse(await Deno.readTextFile(`${home}/${inputs.orders}`));
  console.log(`read ${orders.length} orders`);

  const totals = new Map<string, number>();
  for (const { region, total } of orders) totals.set(region, (totals.get(region) ?? 0) + total);
  const ranked = [...totals].sort(([, one], [, other]) => other - one);

  const rows = [["region", config.currency], ...ranked];
  await Deno.writeTextFile(`${home}/${inputs.report}`, rows.map((row) => `${row.join(",")}\n`).join(""));
  return { regions: ranked.length, best: ranked[0][0] };
}
