#nullable enable
using System;
using System.Collections.Generic;
using System.Linq;

namespace Worldkeep.Wire
{
    internal enum Kind
    {
        Bool, Unsigned, Signed, Float, String, Bytes, Identity, Timestamp, Duration, Option, Vec, Struct, Enum,
    }

    /// <summary>A type of the schema, and what can be done with its encoded values without generated code.</summary>
    internal sealed class Shape
    {
        private Shape(Kind kind, string name, int width = 0) => (Kind, Name, Width) = (kind, name, width);

        public Kind Kind { get; }
        public string Name { get; }

        /// <summary>The bytes of a scalar, or 0 for any other type.</summary>
        public int Width { get; }

        /// <summary>A struct's fields, an enum's variants as structs, or what an option or a vector holds.</summary>
        public (string Name, Shape Shape)[] Parts { get; private set; } = Array.Empty<(string, Shape)>();

        public Shape Inner => Parts[0].Shape;
        public bool IsInteger => Kind == Kind.Signed || Kind == Kind.Unsigned;

        public static Shape Parse(Json json)
        {
            if (json.IsText) return Scalar(json.Text);
            if (!json["option"].IsNull) return Holding(Kind.Option, Parse(json["option"]));
            if (!json["vec"].IsNull) return Holding(Kind.Vec, Parse(json["vec"]));
            if (!json["struct"].IsNull)
            {
                Shape shape = OfFields(json["struct"]["name"].Text, json["struct"]["fields"]);
                // Every value then takes a byte, which bounds the work of reading a vector.
                return shape.Parts.Length > 0 ? shape : throw Reader.Invalid("struct");
            }
            return new Shape(Kind.Enum, json["enum"]["name"].Text)
            {
                Parts = json["enum"]["variants"].Map(each => (each["name"].Text, OfFields(each["name"].Text, each["fields"]))),
            };
        }

        public static Shape OfFields(string name, Json fields) =>
            new Shape(Kind.Struct, name) { Parts = fields.Map(field => (field["name"].Text, Parse(field["type"]))) };

        /// <summary>This type with structs flattened.</summary>
        public IEnumerable<Shape> Leaves() =>
            Kind == Kind.Struct ? Parts.SelectMany(part => part.Shape.Leaves()) : new[] { this };

        /// <summary>Checks the next value, and returns its bytes.</summary>
        public ArraySegment<byte> Take(Reader r)
        {
            int start = r.Position;
            switch (Kind)
            {
                case Kind.Bool: r.Bool(); break;
                case Kind.String: case Kind.Bytes: r.Block(); break;
                case Kind.Option: if (r.Bool()) Inner.Take(r); break;
                case Kind.Vec: for (int left = r.Count(); left > 0; left--) Inner.Take(r); break;
                case Kind.Struct: foreach (var part in Parts) part.Shape.Take(r); break;
                case Kind.Enum: Parts[r.Tag(Parts.Length)].Shape.Take(r); break;
                default: r.Take(Width); break;
            }
            return r.Since(start);
        }

        /// <summary>Reads a value, and writes bytes that sort as the server's indexes sort it.</summary>
        public void SortKey(Reader r, Writer key)
        {
            switch (Kind)
            {
                case Kind.Bool:
                case Kind.Identity:
                    key.Raw(r.Take(Width));
                    break;
                case Kind.String:
                case Kind.Bytes:
                    foreach (byte each in r.Block().AsSpan())
                    {
                        key.U8(each);
                        if (each == 0) key.U8(0xff);
                    }
                    key.U16(0);
                    break;
                case Kind.Option:
                case Kind.Vec:
                    for (int left = Kind == Kind.Vec ? r.Count() : r.U8(); left > 0; left--)
                    {
                        key.U8(1);
                        Inner.SortKey(r, key);
                    }
                    key.U8(0);
                    break;
                case Kind.Struct:
                    foreach (var part in Parts) part.Shape.SortKey(r, key);
                    break;
                case Kind.Enum:
                    int tag = r.Tag(Parts.Length);
                    key.U8((byte)(tag >> 8));
                    key.U8((byte)tag);
                    Parts[tag].Shape.SortKey(r, key);
                    break;
                default:
                    ReadOnlySpan<byte> number = r.Take(Width);
                    int flip = Kind == Kind.Float && number[Width - 1] >= 0x80 ? 0xff : 0;
                    key.U8((byte)(number[Width - 1] ^ (Kind == Kind.Unsigned ? 0 : flip | 0x80)));
                    for (int at = Width - 2; at >= 0; at--) key.U8((byte)(number[at] ^ flip));
                    break;
            }
        }

        /// <summary>Reads a value as <see cref="ResultRow"/> describes.</summary>
        public object? Box(Reader r) => Kind switch
        {
            Kind.Bool => r.Bool(),
            Kind.Unsigned => Width switch { 1 => r.U8(), 2 => r.U16(), 4 => r.U32(), 8 => r.U64(), _ => (object)r.U128() },
            Kind.Signed => Width switch { 1 => r.I8(), 2 => r.I16(), 4 => r.I32(), 8 => r.I64(), _ => (object)r.I128() },
            Kind.Float => Width == 4 ? r.F32() : (object)r.F64(),
            Kind.String => r.Text(),
            Kind.Bytes => r.Bytes(),
            Kind.Identity => r.Identity(),
            Kind.Timestamp => r.Timestamp(),
            Kind.Duration => r.Duration(),
            Kind.Option => r.Bool() ? Inner.Box(r) : null,
            Kind.Vec => r.List(Inner.Box),
            Kind.Struct => BoxFields(r),
            _ => Parts[r.Tag(Parts.Length)].Shape.BoxVariant(r),
        };

        private Dictionary<string, object?> BoxFields(Reader r)
        {
            var fields = new Dictionary<string, object?>();
            foreach (var (name, shape) in Parts) fields[name] = shape.Box(r);
            return fields;
        }

        private object BoxVariant(Reader r) =>
            Parts.Length == 0 ? Name : (object)new Dictionary<string, object?> { [Name] = BoxFields(r) };

        private static Shape Holding(Kind kind, Shape inner) =>
            new Shape(kind, $"{kind}<{inner.Name}>") { Parts = new[] { ("", inner) } };

        private static Shape Scalar(string name)
        {
            var (kind, width) = name switch
            {
                "bool" => (Kind.Bool, 1),
                "u8" => (Kind.Unsigned, 1),
                "u16" => (Kind.Unsigned, 2),
                "u32" => (Kind.Unsigned, 4),
                "u64" => (Kind.Unsigned, 8),
                "u128" => (Kind.Unsigned, 16),
                "i8" => (Kind.Signed, 1),
                "i16" => (Kind.Signed, 2),
                "i32" => (Kind.Signed, 4),
                "i64" => (Kind.Signed, 8),
                "i128" => (Kind.Signed, 16),
                "f32" => (Kind.Float, 4),
                "f64" => (Kind.Float, 8),
                "string" => (Kind.String, 0),
                "bytes" => (Kind.Bytes, 0),
                "identity" => (Kind.Identity, 16),
                "timestamp" => (Kind.Timestamp, 8),
                "duration" => (Kind.Duration, 8),
                _ => throw Reader.Invalid($"type `{name}`"),
            };
            return new Shape(kind, name, width);
        }
    }
}
