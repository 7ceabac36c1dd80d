import * as vscode from "vscode";
import { LanguageClient, RevealOutputChannelOn } from "vscode-languageclient/node";

let client: LanguageClient | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  context.subscriptions.push(
    vscode.commands.registerCommand("kernlift.restart", restart),
    vscode.commands.registerCommand("kernlift.offload", () =>
      vscode.commands.executeCommand("editor.action.codeAction", {
        kind: "refactor.rewrite.kernlift.offload",
        apply: "ifSingle",
      }),
    ),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("kernlift")) {
        await restart();
      }
    }),
  );
  await restart();
}

export async function deactivate(): Promise<void> {
  const running = client?.isRunning() ? client : undefined;
  client = undefined;
  await running?.dispose();
}

async function restart(): Promise<void> {
  await deactivate();
  const settings = vscode.workspace.getConfiguration("kernlift");
  const command = settings.get<string>("path", "kernlift");
  client = new LanguageClient(
    "kernlift",
    { command, args: ["lsp"] },
    {
      // The server follows generated files too, to see unsaved edits to them.
      documentSelector: ["**/*.{c,h}", "**/*.kernlift.*"].map((pattern) => ({ scheme: "file", pattern })),
      initializationOptions: {
        trustProject: settings.get<boolean>("trustProject"),
        verifyArguments: settings.get<string[]>("verifyArguments"),
      },
      // The server shows its own refusals.
      revealOutputChannelOn: RevealOutputChannelOn.Never,
      middleware: { executeCommand },
    },
  );
  try {
    await client.start();
  } catch {
    void vscode.window.showErrorMessage(`Cannot run "${command} lsp". Install kernlift, or set kernlift.path.`);
  }
}

async function executeCommand(
  name: string,
  args: unknown[],
  next: (name: string, args: unknown[]) => unknown,
): Promise<unknown> {
  // verify builds what is on disk.
  if (name === "kernlift.verify") {
    await vscode.workspace.saveAll();
  }
  try {
    return await next(name, args);
  } catch {
    // The user has cancelled, or the server has said why it refuses.
    return undefined;
  }
}
