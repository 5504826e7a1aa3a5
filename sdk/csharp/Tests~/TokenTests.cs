using System;
using System.IO;
using static Worldkeep.Tests.Program;

namespace Worldkeep.Tests
{
    internal static class TokenTests
    {
        public static void ATokenFileIsItsOwnersAloneWhateverWasThereBefore()
        {
            if (OperatingSystem.IsWindows()) return;
            const UnixFileMode Private = UnixFileMode.UserRead | UnixFileMode.UserWrite;
            DirectoryInfo folder = Directory.CreateTempSubdirectory();
            try
            {
                string path = Path.Combine(folder.FullName, "saves", "token");
                var store = new FileTokenStore(path);
                Equal(store.Load(), null);
                store.Save("a first, longer token");
                Equal(File.GetUnixFileMode(path), Private);

                foreach (string file in new[] { path, $"{path}.new" })
                {
                    File.WriteAllText(file, "left by an earlier run");
                    File.SetUnixFileMode(file, Private | UnixFileMode.OtherRead);
                }
                store.Save("second");
                Equal((store.Load(), File.GetUnixFileMode(path), File.Exists($"{path}.new")), ("second", Private, false));
            }
            finally
            {
                folder.Delete(recursive: true);
            }
        }
    }
}
