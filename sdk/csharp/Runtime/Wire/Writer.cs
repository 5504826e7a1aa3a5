#nullable enable
using System;
using System.Buffers.Binary;
using System.Numerics;
using System.Text;

namespace Worldkeep.Wire
{
    /// <summary>Writes the protocol's values to a buffer that is used again, for generated code.</summary>
    public sealed class Writer
    {
        private byte[] buffer = new byte[64];

        internal Writer() { }

        internal int Length { get; private set; }
        internal ArraySegment<byte> Written => new ArraySegment<byte>(buffer, 0, Length);

#pragma warning disable CS1591 // Each method writes the schema type that it is named for.
        public void Bool(bool value) => U8(value ? (byte)1 : (byte)0);
        public void U8(byte value) => Grow(1)[0] = value;
        public void I8(sbyte value) => U8((byte)value);
        public void U16(ushort value) => BinaryPrimitives.WriteUInt16LittleEndian(Grow(2), value);
        public void I16(short value) => U16((ushort)value);
        public void U32(uint value) => BinaryPrimitives.WriteUInt32LittleEndian(Grow(4), value);
        public void I32(int value) => U32((uint)value);
        public void U64(ulong value) => BinaryPrimitives.WriteUInt64LittleEndian(Grow(8), value);
        public void I64(long value) => U64((ulong)value);
        public void U128(BigInteger value) => Wide(value, false);
        public void I128(BigInteger value) => Wide(value, true);
        public void F32(float value) => I32(BitConverter.SingleToInt32Bits(value));
        public void F64(double value) => I64(BitConverter.DoubleToInt64Bits(value));
        public void Bytes(Items<byte> value) => Block(value.AsSpan());
        public void Identity(Identity value) => value.CopyTo(Grow(16));
        public void Timestamp(Timestamp value) => I64(value.Microseconds);
        public void Duration(Duration value) => I64(value.Microseconds);
#pragma warning restore CS1591

        /// <summary>Writes a string.</summary>
        public void Text(string value)
        {
            int count = Encoding.UTF8.GetByteCount(value ?? throw new ArgumentNullException(nameof(value)));
            Number((ulong)count);
            Encoding.UTF8.GetBytes(value.AsSpan(), Grow(count));
        }

        /// <summary>Writes an option of a value type.</summary>
        public void Option<T>(T? value, Action<Writer, T> present) where T : struct
        {
            Bool(value.HasValue);
            if (value.HasValue) present(this, value.Value);
        }

        /// <summary>Writes an option of a reference type.</summary>
        public void Option<T>(T? value, Action<Writer, T> present) where T : class
        {
            Bool(value != null);
            if (value != null) present(this, value);
        }

        /// <summary>Writes a vector.</summary>
        public void List<T>(Items<T> items, Action<Writer, T> item)
        {
            Number((ulong)items.Count);
            foreach (T each in items) item(this, each);
        }

        internal Writer Clear()
        {
            Length = 0;
            return this;
        }

        internal void Number(ulong value)
        {
            for (; value >= 0x80; value >>= 7) U8((byte)(value | 0x80));
            U8((byte)value);
        }

        internal void Raw(ReadOnlySpan<byte> bytes) => bytes.CopyTo(Grow(bytes.Length));

        internal void Block(ReadOnlySpan<byte> bytes)
        {
            Number((ulong)bytes.Length);
            Raw(bytes);
        }

        /// <summary>What was written, in <paramref name="old"/> if that has the right length.</summary>
        internal byte[] ToArray(byte[]? old = null)
        {
            byte[] bytes = old != null && old.Length == Length ? old : new byte[Length];
            Buffer.BlockCopy(buffer, 0, bytes, 0, Length);
            return bytes;
        }

        internal bool TryInteger(BigInteger value, int width, bool isSigned)
        {
            if (!isSigned && value.Sign < 0) return false;
            Span<byte> bytes = Grow(width);
            bytes.Fill(value.Sign < 0 ? (byte)0xff : (byte)0);
            return value.GetByteCount(!isSigned) <= width && value.TryWriteBytes(bytes, out _, !isSigned);
        }

        private void Wide(BigInteger value, bool isSigned)
        {
            if (TryInteger(value, 16, isSigned)) return;
            throw new ArgumentOutOfRangeException(nameof(value), $"{value} does not fit {(isSigned ? "i128" : "u128")}");
        }

        private Span<byte> Grow(int count)
        {
            if (count > buffer.Length - Length) Array.Resize(ref buffer, Math.Max(2 * buffer.Length, Length + count));
            Length += count;
            return new Span<byte>(buffer, Length - count, count);
        }
    }
}
