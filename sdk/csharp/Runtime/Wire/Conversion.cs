#nullable enable
using System;
using System.IO;
using System.Linq;
using System.Numerics;

namespace Worldkeep.Wire
{
    /// <summary>
    /// Turns the server's rows into those that the generated code reads, which may be from an older schema.
    /// Fields and variants are matched by name. A type or a value that does not fit throws
    /// <see cref="InvalidDataException"/>, and is never changed to fit. A null step leaves bytes as they are.
    /// </summary>
    internal static class Conversion
    {
        public delegate void Step(Reader from, Writer to);

        public static Step? Between(Definition server, Definition client) =>
            Fields(server.Row, client.Row, "", server.FormerColumns);

        private static Step? Plan(Shape from, Shape to, string path)
        {
            if (from.Kind == to.Kind && from.Width == to.Width)
            {
                return from.Kind switch
                {
                    Kind.Option => Repeat(Plan(from.Inner, to.Inner, path), r => r.Bool() ? 1 : 0),
                    Kind.Vec => Repeat(Plan(from.Inner, to.Inner, path), r => r.Count()),
                    Kind.Struct => Fields(from, to, path + "."),
                    Kind.Enum => Variants(from, to, path),
                    _ => null,
                };
            }
            if (to.Kind == Kind.Option)
            {
                Step inner = Plan(from, to.Inner, path) ?? Copy(from);
                return (r, w) =>
                {
                    w.Bool(true);
                    inner(r, w);
                };
            }
            if (from.Kind == Kind.Option)
            {
                Step inner = Plan(from.Inner, to, path) ?? Copy(from.Inner);
                return (r, w) => inner(r.Bool() ? r : throw Misfit(path, "an absent value", to), w);
            }
            if (from.IsInteger && to.IsInteger)
            {
                return (r, w) =>
                {
                    var value = new BigInteger(r.Take(from.Width), isUnsigned: from.Kind == Kind.Unsigned);
                    if (!w.TryInteger(value, to.Width, to.Kind == Kind.Signed)) throw Misfit(path, value, to);
                };
            }
            if (from.Kind != Kind.Float || to.Kind != Kind.Float) throw Misfit(path, from.Name, to);
            if (to.Width == 8) return (r, w) => w.F64(r.F32());
            return (r, w) =>
            {
                double value = r.F64();
                w.F32((float)value == value || double.IsNaN(value) ? (float)value : throw Misfit(path, value, to));
            };
        }

        private static Step Copy(Shape shape) => (r, w) => w.Raw(shape.Take(r));

        private static Step? Repeat(Step? item, Func<Reader, int> readCount)
        {
            if (item == null) return null;
            return (r, w) =>
            {
                int count = readCount(r);
                w.Number((ulong)count);
                for (; count > 0; count--) item(r, w);
            };
        }

        private static Step? Fields(Shape from, Shape to, string prefix, string?[]? formerNames = null)
        {
            bool byPosition = IsTuple(from) || IsTuple(to);
            var sources = new int[to.Parts.Length];
            var steps = new Step[to.Parts.Length];
            bool keepsBytes = from.Parts.Length == to.Parts.Length;
            for (int at = 0; at < steps.Length; at++)
            {
                var (name, shape) = to.Parts[at];
                int source = byPosition ? (at < from.Parts.Length ? at : -1) : Position(from, name);
                if (source < 0 && formerNames != null) source = Array.IndexOf(formerNames, name);
                if (source < 0 && shape.Kind != Kind.Option) throw new InvalidDataException($"it has no `{prefix}{name}`");
                Step? step = source < 0 ? (_, w) => w.Bool(false) : Plan(from.Parts[source].Shape, shape, prefix + name);
                keepsBytes &= source == at && step == null;
                (sources[at], steps[at]) = (source, step ?? Copy(shape));
            }
            if (keepsBytes) return null;
            var values = new ArraySegment<byte>[from.Parts.Length];
            var field = new Reader();
            return (r, w) =>
            {
                for (int at = 0; at < values.Length; at++) values[at] = from.Parts[at].Shape.Take(r);
                for (int at = 0; at < steps.Length; at++) steps[at](sources[at] < 0 ? r : field.Over(values[sources[at]]), w);
            };
        }

        private static Step? Variants(Shape from, Shape to, string path)
        {
            int[] tags = from.Parts.Select(variant => Position(to, variant.Name)).ToArray();
            Step?[] steps = from.Parts
                .Select((old, at) => tags[at] < 0 ? null : Fields(old.Shape, to.Parts[tags[at]].Shape, $"{path}.{old.Name}."))
                .ToArray();
            if (tags.SequenceEqual(Enumerable.Range(0, tags.Length)) && steps.All(step => step == null)) return null;
            return (r, w) =>
            {
                int tag = r.Tag(tags.Length);
                w.U16(tags[tag] >= 0 ? (ushort)tags[tag] : throw Misfit(path, from.Parts[tag].Name, to));
                if (steps[tag] is Step step) step(r, w);
                else w.Raw(from.Parts[tag].Shape.Take(r));
            };
        }

        private static bool IsTuple(Shape shape) => shape.Parts.Length > 0 && shape.Parts[0].Name == "0";

        private static int Position(Shape shape, string name) => Array.FindIndex(shape.Parts, part => part.Name == name);

        private static InvalidDataException Misfit(string path, object what, Shape to) =>
            new InvalidDataException($"`{path}`: {Values.Text(what)} does not fit {to.Name}");
    }
}
