#nullable enable
using System.IO;
using System.Text;

namespace Worldkeep
{
    /// <summary>Keeps a guest's token between runs. It is used only on the game's thread.</summary>
    public interface ITokenStore
    {
        /// <summary>The saved token, or null if there is none.</summary>
        string? Load();

        /// <summary>Saves the token of a new guest.</summary>
        void Save(string token);
    }

    /// <summary>Keeps a token in a file. Whoever can read it can be that player, so use a folder of the user's own.</summary>
    public sealed class FileTokenStore : ITokenStore
    {
        private readonly string path;

        /// <summary>A store at this path. Missing folders are made when it saves.</summary>
        public FileTokenStore(string path) => this.path = Path.GetFullPath(path);

        /// <summary>The saved token. A file that cannot be read throws, so that its player is not replaced.</summary>
        public string? Load()
        {
            try
            {
                return File.ReadAllText(path).Trim();
            }
            catch (IOException error) when (error is FileNotFoundException || error is DirectoryNotFoundException)
            {
                return null;
            }
        }

        /// <summary>Saves a token. A crash leaves the whole of it or none.</summary>
        public void Save(string token)
        {
            Directory.CreateDirectory(Path.GetDirectoryName(path)!);
            string draft = $"{path}.new";
            // netstandard2.1 cannot set a file's mode, but a temporary file is its owner's alone.
            File.Delete(draft);
            File.Move(Path.GetTempFileName(), draft);
            using (FileStream file = File.OpenWrite(draft))
            {
                file.Write(Encoding.UTF8.GetBytes(token));
                file.Flush(flushToDisk: true);
            }
            if (File.Exists(path)) File.Replace(draft, path, null);
            else File.Move(draft, path);
        }
    }
}
