// What a Shinkai tool expects its host to supply.

function paths(variable: string): string[] {
  return (Deno.env.get(variable) ?? "").split(",").filter(Boolean);
}

export async function getHomePath(): Promise<string> {
  return Deno.env.get("SHINKAI_HOME")!;
}

export async function getMountPaths(): Promise<string[]> {
  return paths("SHINKAI_MOUNT");
}

export async function getAssetPaths(): Promise<string[]> {
  return paths("SHINKAI_ASSETS");
}

export async function getShinkaiNodeLocation(): Promise<string> {
  return Deno.env.get("SHINKAI_NODE_LOCATION") ?? "";
}

export async function getAccessToken(provider: string): Promise<string> {
  throw new Error(`OAuth is not supported, so there is no token for ${provider}`);
}
