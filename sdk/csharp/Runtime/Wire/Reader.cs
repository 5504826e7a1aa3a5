#nullable enable
using System;
using System.Buffers.Binary;
using System.IO;
using System.Numerics;
using System.Text;

namespace Worldkeep.Wire
{
    /// <summary>
    /// Reads the protocol's values from bytes, for generated code.
    /// Bytes that are not such a value throw <see cref="InvalidDataException"/>.
    /// </summary>
    public sealed class Reader
    {
        private static readonly UTF8Encoding StrictUtf8 = new UTF8Encoding(false, true);

        private byte[] buffer = Array.Empty<byte>();
        private int end;

        internal Reader() { }

        internal int Position { get; private set; }
        internal bool IsEmpty => Position == end;

#pragma warning disable CS1591 // Each method reads the schema type that it is named for.
        public bool Bool() => U8() switch { 0 => false, 1 => true, _ => throw Invalid("flag") };
        public byte U8() => Take(1)[0];
        public sbyte I8() => (sbyte)U8();
        public ushort U16() => BinaryPrimitives.ReadUInt16LittleEndian(Take(2));
        public short I16() => (short)U16();
        public uint U32() => BinaryPrimitives.ReadUInt32LittleEndian(Take(4));
        public int I32() => (int)U32();
        public ulong U64() => BinaryPrimitives.ReadUInt64LittleEndian(Take(8));
        public long I64() => (long)U64();
        public BigInteger U128() => new BigInteger(Take(16), isUnsigned: true);
        public BigInteger I128() => new BigInteger(Take(16));
        public float F32() => BitConverter.Int32BitsToSingle(I32());
        public double F64() => BitConverter.Int64BitsToDouble(I64());
        public Items<byte> Bytes() => new Items<byte>(Block().ToArray());
        public Identity Identity() => new Identity(Take(16));
        public Timestamp Timestamp() => new Timestamp(I64());
        public Duration Duration() => new Duration(I64());
#pragma warning restore CS1591

        /// <summary>Reads a string.</summary>
        public string Text()
        {
            try
            {
                return StrictUtf8.GetString(Block());
            }
            catch (DecoderFallbackException)
            {
                throw Invalid("UTF-8");
            }
        }

        /// <summary>Reads which of an enum's variants follows.</summary>
        public int Tag(int variants)
        {
            int tag = U16();
            return tag < variants ? tag : throw Invalid("enum tag");
        }

        /// <summary>Reads a vector.</summary>
        public Items<T> List<T>(Func<Reader, T> item)
        {
            var items = new T[Count()];
            for (int at = 0; at < items.Length; at++) items[at] = item(this);
            return new Items<T>(items);
        }

        internal static InvalidDataException Invalid(string what) => new InvalidDataException($"invalid {what}");

        internal Reader Over(ArraySegment<byte> bytes)
        {
            (buffer, Position, end) = (bytes.Array!, bytes.Offset, bytes.Offset + bytes.Count);
            return this;
        }

        internal ArraySegment<byte> Since(int start) => new ArraySegment<byte>(buffer, start, Position - start);

        internal ReadOnlySpan<byte> Take(int count)
        {
            if (count > end - Position) throw new InvalidDataException("the bytes end too soon");
            Position += count;
            return new ReadOnlySpan<byte>(buffer, Position - count, count);
        }

        internal ulong Number()
        {
            ulong value = 0;
            for (int shift = 0; ; shift += 7)
            {
                byte part = U8();
                if ((shift == 63 && part > 1) || (shift > 0 && part == 0)) throw Invalid("number");
                value |= (ulong)(part & 0x7f) << shift;
                if (part < 0x80) return value;
            }
        }

        internal uint Number32()
        {
            ulong value = Number();
            return value <= uint.MaxValue ? (uint)value : throw Invalid("number");
        }

        /// <summary>A length or a count. Every item takes a byte, so the input bounds it.</summary>
        internal int Count()
        {
            ulong count = Number();
            return count <= (ulong)(end - Position) ? (int)count : throw Invalid("length");
        }

        /// <summary>A length and that many bytes.</summary>
        internal ArraySegment<byte> Block()
        {
            int count = Count();
            Position += count;
            return Since(Position - count);
        }

        internal void Finish()
        {
            if (!IsEmpty) throw new InvalidDataException("bytes are left over");
        }
    }
}
